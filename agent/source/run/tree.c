/* Keeps the cgroups of `run` as kubelet would keep them. It never reaches outside `run->top`. */
#include <string.h>

#include "cgroup/cgroup.h"
#include "cgroup/owned_cgroup.h"
#include "kernel/affinities.h"
#include "source/run/internal.h"

int cw_run_tree_open(struct cw_run *run, bool make, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = run->config.hierarchy;
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, run->top);
	int r;

	if (run->top_fd >= 0)
		return 0;
	if (fd < 0 && !make)
		return cw_fail(error, fd, "cannot open cgroup %s: %s", run->top, strerror(-fd));
	r = cw_owned_cgroup_init(hierarchy, error);
	if (r == 0 && fd < 0) {
		CW_AUTO(cw_affinities_restore) struct cw_affinities affinities = { 0 };

		cw_affinities_save_for_controller(&affinities, hierarchy, run->config.trees);
		r = cw_owned_cgroup_make(hierarchy, run->top, false, error);
		fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, run->top);
	}
	if (r == 0)
		r = cw_owned_cgroup_lock(fd, run->top, error);
	if (r < 0)
		return r;
	run->top_fd = CW_TAKE_FD(fd);
	return 0;
}

static const char *parent_of(const struct cw_workload *workload, char path[CW_CGROUP_PATH_SIZE])
{
	(void)cw_text_copy(path, CW_CGROUP_PATH_SIZE, workload->cgroup);
	(void)cw_cgroup_path_ascend(path);
	return path;
}

struct totals {
	int64_t milli;
	bool unlimited;
};

static struct totals add_up_pod(const struct cw_workload *member)
{
	const struct cw_run_pod *pod = cw_run_find_pod(member->run, member->pod_name);
	const struct cw_workload *workload;
	struct totals totals = { 0 };

	if (!pod)
		return totals;
	TAILQ_FOREACH(workload, &pod->workloads, pod_link) {
		totals.milli += workload->demand.cpu_milli;
		totals.unlimited |= !workload->demand.cpu_milli || cw_run_owns_cpus(workload);
	}
	return totals;
}

static int set_class_shares(const struct cw_run *run, const char *pod, struct cw_error *error)
{
	char class[CW_CGROUP_PATH_SIZE];

	(void)cw_text_copy(class, sizeof(class), pod);
	(void)cw_cgroup_path_ascend(class);
	return cw_owned_cgroup_set_shares(run->config.hierarchy, class,
					  cw_driver_shares(run->burstable_milli), error);
}

static int set_pod_limits(const struct cw_workload *workload, struct cw_error *error)
{
	const struct cw_run *run = workload->run;
	char pod[CW_CGROUP_PATH_SIZE];
	struct totals totals = add_up_pod(workload);
	int r = cw_owned_cgroup_set_shares(run->config.hierarchy, parent_of(workload, pod),
					   cw_driver_shares(totals.milli), error);

	if (r == 0 && totals.milli && !totals.unlimited)
		r = cw_owned_cgroup_set_quota(run->config.hierarchy, pod,
					      cw_driver_quota(totals.milli), error);
	if (r == 0 && workload->qos == CW_QOS_BURSTABLE)
		r = set_class_shares(run, pod, error);
	return r;
}

int cw_run_tree_set_limits(const struct cw_workload *workload, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = workload->run->config.hierarchy;
	char pod[CW_CGROUP_PATH_SIZE];
	int r = 0;

	/* On v1 a child's quota may never exceed its parent's, so lift the pod's meanwhile. */
	if (workload->in_pod_cgroup)
		r = cw_owned_cgroup_set_quota(hierarchy, parent_of(workload, pod),
					      CW_QUOTA_UNLIMITED, error);
	if (r == 0)
		r = cw_owned_cgroup_set_shares(hierarchy, workload->cgroup,
					       cw_driver_shares(workload->demand.cpu_milli), error);
	if (r == 0 && workload->demand.cpu_milli)
		r = cw_owned_cgroup_set_quota(hierarchy, workload->cgroup,
					      cw_driver_quota(workload->demand.cpu_milli), error);
	return r == 0 && workload->in_pod_cgroup ? set_pod_limits(workload, error) : r;
}

static int make_classes(const struct cw_run *run, struct cw_error *error)
{
	const struct cw_run_config *config = &run->config;
	const int64_t milli[] = {
		[CW_QOS_BURSTABLE] = run->burstable_milli,
		[CW_QOS_GUARANTEED] = config->allocatable_cpus * INT64_C(1000),
	};
	int r = 0;

	/* The Guaranteed class is the root of the other two. */
	for (int qos = CW_QOS_GUARANTEED; r == 0 && qos >= CW_QOS_BEST_EFFORT; qos--) {
		char path[CW_CGROUP_PATH_SIZE];

		(void)cw_driver_qos_path(run->driver, run->top, qos, path);
		r = cw_owned_cgroup_make(config->hierarchy, path, false, error);
		if (r < 0)
			break;
		cw_owned_cgroup_set_cloning(config->hierarchy, path, true);
		r = cw_owned_cgroup_set_shares(config->hierarchy, path,
					       cw_driver_shares(milli[qos]), error);
	}
	return r;
}

int cw_run_tree_prepare(struct cw_run *run, struct cw_error *error)
{
	int r = cw_run_tree_open(run, true, error);

	if (r < 0 || run->prepared)
		return r;
	cw_owned_cgroup_set_cloning(run->config.hierarchy, run->top, true);
	r = run->config.cgroups_per_qos ? make_classes(run, error) : 0;
	run->prepared = r == 0;
	return r;
}

static int name_cgroup(struct cw_workload *workload, char path[CW_CGROUP_PATH_SIZE])
{
	const struct cw_workload *mate = cw_run_pod_mate(workload);
	const struct cw_run *run = workload->run;
	char parent[CW_CGROUP_PATH_SIZE], id[CW_CONTAINER_ID_SIZE];
	int r = 0;

	/* A pod stays where an agent with other settings put it. */
	workload->in_pod_cgroup = mate ? mate->in_pod_cgroup : run->config.cgroups_per_qos;
	if (mate)
		parent_of(mate, parent);
	else if (workload->in_pod_cgroup)
		r = cw_driver_pod_path(run->driver, run->top, workload->qos, workload->pod_uid,
				       parent);
	else
		(void)cw_text_copy(parent, sizeof(parent), run->top);
	/* No name that a user chose goes into a path. */
	snprintf(id, sizeof(id), "%08x%08x", arc4random(), arc4random());
	return r < 0 ? r : cw_driver_container_path(run->driver, parent, id, path);
}

int cw_run_tree_name(struct cw_workload *workload, struct cw_error *error)
{
	char path[CW_CGROUP_PATH_SIZE];

	if (name_cgroup(workload, path) < 0)
		return cw_fail(error, -ENAMETOOLONG,
			       "--cgroup-root is too long; choose a shorter one");
	workload->cgroup = strdup(path);
	return workload->cgroup ? 0 : cw_fail_oom(error);
}

int cw_run_tree_add(struct cw_workload *workload, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = workload->run->config.hierarchy;
	int r = cw_run_tree_prepare(workload->run, error);

	if (r == 0)
		r = cw_owned_cgroup_make(hierarchy, workload->cgroup, workload->memory > 0, error);
	/* Cgroups that the workload makes itself start as they would anywhere else. */
	if (r == 0)
		cw_owned_cgroup_set_cloning(hierarchy, workload->cgroup, false);
	if (r == 0 && workload->memory)
		r = cw_owned_cgroup_set_memory(hierarchy, workload->cgroup, workload->memory,
					       error);
	return r < 0 ? r : cw_run_tree_set_limits(workload, error);
}

int cw_run_tree_remove(const struct cw_workload *workload)
{
	const struct cw_hierarchy *hierarchy = workload->run->config.hierarchy;
	char pod[CW_CGROUP_PATH_SIZE];

	if (!workload->in_pod_cgroup)
		return cw_owned_cgroup_delete(hierarchy, workload->cgroup);
	/* Should the pod linger after its last workload, this cuts its share to the minimum. */
	(void)set_pod_limits(workload, &(struct cw_error){ "" });
	return cw_owned_cgroup_delete(
		hierarchy, cw_run_pod_mate(workload) ? workload->cgroup : parent_of(workload, pod));
}

static bool is_class(const struct cw_run *run, const char *path)
{
	char class[CW_CGROUP_PATH_SIZE];

	for (int qos = 0; run->config.cgroups_per_qos && qos <= CW_QOS_GUARANTEED; qos++)
		if (cw_driver_qos_path(run->driver, run->top, qos, class) == 0 &&
		    strcmp(class, path) == 0)
			return true;
	return false;
}

struct tidying {
	struct cw_run *run;
	const char *latest; /* the last workload's cgroup that the walk has passed */
	int result;
};

static bool is_no_workload(const char *path, void *context)
{
	struct tidying *tidying = context;
	const char *found = cw_run_find_cgroup(tidying->run, path);

	if (found)
		tidying->latest = found;
	return !found;
}

static int remove_orphan(CW_UNUSED int dir_fd, const char *path, void *context)
{
	struct tidying *tidying = context;
	const struct cw_hierarchy *hierarchy = tidying->run->config.hierarchy;

	if (!cw_cgroup_path_is_within(tidying->latest, path) && !is_class(tidying->run, path) &&
	    cw_owned_cgroup_delete(hierarchy, path) < 0) {
		(void)cw_owned_cgroup_set_shares(hierarchy, path, cw_driver_shares(0),
						 &(struct cw_error){ "" });
		tidying->result = -EBUSY;
	}
	return 0;
}

int cw_run_tree_tidy(struct cw_run *run)
{
	struct tidying tidying = { .run = run, .latest = "" };
	const struct cw_cgroup_visitor visitor = { .should_enter = is_no_workload,
						   .leave = remove_orphan,
						   .context = &tidying };

	return cw_cgroup_walk(run->top_fd, run->top, &visitor) ?: tidying.result;
}
