#include "source/pod_uninstall.h"

#include <fcntl.h>
#include <string.h>

#include "cgroup/cgroup.h"
#include "cgroup/undo.h"
#include "model/target.h"
#include "source/bundle.h"
#include "source/dra/claims.h"

/* A result other than 0 ends the walk and is its result. */
typedef int pod_visitor(const char *path, const struct cw_pod_path *parsed, void *context);

struct walk {
	const struct cw_tree *tree;
	pod_visitor *visit;
	void *context;
};

static int visit_cgroup(CW_UNUSED int dir_fd, const char *path, void *context)
{
	const struct walk *walk = context;
	struct cw_pod_path parsed;

	if (!cw_driver_parse(walk->tree->driver, walk->tree->top, path, &parsed))
		return 0;
	return walk->visit(path, &parsed, walk->context);
}

/* Visits the cgroups of kubelet's pods and containers. */
static int walk_pods(const struct cw_hierarchy *hierarchy, const struct cw_trees *trees,
		     pod_visitor *visit, void *context)
{
	cw_trees_foreach(tree, trees) {
		CW_AUTO_CLOSE int fd =
			cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, tree->top);
		const struct cw_cgroup_visitor visitor = {
			visit_cgroup, .context = &(struct walk){ tree, visit, context }
		};
		int r = tree->is_kubelets && fd >= 0 ? cw_cgroup_walk(fd, tree->top, &visitor) : 0;

		if (r != 0)
			return r;
	}
	return 0;
}

struct claim_search {
	struct cw_claims claims;
	struct cw_error *error;
};

static int find_claim(CW_UNUSED const char *path, const struct cw_pod_path *parsed, void *context)
{
	struct claim_search *search = context;

	cw_claims_foreach(entry, &search->claims)
		if (!entry->is_unprepared &&
		    strcmp(entry->part.owner.pod_uid, parsed->pod_uid) == 0)
			return cw_fail(
				search->error, -EBUSY,
				"pod %s/%s has a claim, and kubelet needs the agent to finish "
				"deleting it; start the agent again, delete the pods with "
				"claims, and then uninstall",
				entry->part.owner.namespace, entry->part.owner.pod);
	return 0;
}

int cw_pods_check_no_claims(const struct cw_hierarchy *hierarchy, const struct cw_trees *trees,
			    const char *data_dir, struct cw_error *error)
{
	struct claim_search search = { { .data_dir = data_dir }, error };
	int r = 0;

	/* A damaged record does not block the uninstall, since an agent could not use it either. */
	if (cw_claims_load(&search.claims, error) == 0 && search.claims.count)
		r = walk_pods(hierarchy, trees, find_claim, &search);
	cw_claims_clear(&search.claims);
	return r == -EBUSY ? r : 0;
}

struct handover {
	const struct cw_hierarchy *hierarchy;
	const char *runtime_state_dir;
	const struct cw_kubelet_checkpoint *checkpoint;
};

/* `below` is a path relative to `path`, such as ".". Returns whether there was a note. */
static bool drop_note(const struct cw_hierarchy *hierarchy, enum cw_controller controller,
		      const char *path, const char *below)
{
	CW_AUTO_CLOSE int top_fd = cw_hierarchy_open(hierarchy, controller, path);
	CW_AUTO_CLOSE int dir_fd = openat(top_fd, below, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CW_AUTO_CLOSE int fd = openat(
		dir_fd,
		controller == CW_CONTROLLER_CPU ? cw_cgroup_quota_file(hierarchy) : "cpuset.cpus",
		O_RDONLY | O_CLOEXEC);

	if (cw_undo_recall(fd, &(struct cw_cpulist){ "" }) < 0)
		return false;
	cw_undo_forget(fd);
	return true;
}

static bool is_owner(const struct cw_kubelet_checkpoint *checkpoint, const char *pod_uid,
		     const char *name)
{
	for (size_t i = 0; i < checkpoint->count; i++)
		if (strcmp(checkpoint->assignments[i].pod_uid, pod_uid) == 0 &&
		    strcmp(checkpoint->assignments[i].container, name) == 0)
			return true;
	return false;
}

/* A container that kubelet has placed from its start has no note on its cpuset. */
static int leave_container(const char *path, const struct cw_pod_path *parsed, void *context)
{
	static const char *const quota_holders[] = { ".", CW_SUBGROUP, ".." };
	const struct handover *handover = context;
	struct cw_runtime_signs signs = { 0 };
	struct cw_container_info info = { 0 };

	if (!*parsed->container_id || parsed->is_monitor ||
	    cw_bundle_read(handover->runtime_state_dir, parsed->container_id, &info, &signs) < 0 ||
	    signs.is_pause || !drop_note(handover->hierarchy, CW_CONTROLLER_CPUSET, path, "."))
		return 0;
	(void)drop_note(handover->hierarchy, CW_CONTROLLER_CPUSET, path, CW_SUBGROUP);
	if (is_owner(handover->checkpoint, parsed->pod_uid, info.identity.name))
		for (size_t i = 0; i < CW_ARRAY_SIZE(quota_holders); i++)
			(void)drop_note(handover->hierarchy, CW_CONTROLLER_CPU, path,
					quota_holders[i]);
	return 0;
}

void cw_pods_leave_to_kubelet(const struct cw_hierarchy *hierarchy, const struct cw_trees *trees,
			      const char *runtime_state_dir,
			      const struct cw_kubelet_checkpoint *checkpoint)
{
	(void)walk_pods(hierarchy, trees, leave_container,
			&(struct handover){ hierarchy, runtime_state_dir, checkpoint });
}
