/*
 * The ancestors of containers. On v2 a write to one of them can change a container's CPUs without
 * touching its files, so they are watched too.
 */
#include <string.h>

#include "cgroup/undo.h"
#include "enforce/internal.h"

static bool descends_from(const struct cw_container *container, const struct cw_branch *ancestor)
{
	const struct cw_branch *branch = container->parent;

	while (branch && branch != ancestor)
		branch = branch->parent;
	return branch;
}

static void look_below(struct cw_branch *branch, pid_t writer)
{
	struct cw_container *container;

	TAILQ_FOREACH(container, &branch->enforcer->containers, link) {
		if (!descends_from(container, branch))
			continue;
		cw_incident_note_writer(container, writer);
		cw_look_soon(container);
	}
}

static void cpus_written(struct cw_watched_file *file, pid_t writer)
{
	look_below(cw_container_of(file, struct cw_branch, cpus), writer);
}

static void controllers_written(struct cw_watched_file *file, pid_t writer)
{
	look_below(cw_container_of(file, struct cw_branch, controllers), writer);
}

static void quota_written(struct cw_watched_file *file, CW_UNUSED pid_t writer)
{
	look_below(cw_container_of(file, struct cw_branch, quota), 0);
}

/* The file is missing at the root, and is a new one each time that the controller comes back. */
static int read_cpus(struct cw_branch *branch, struct cw_cpuset *cpus)
{
	struct cw_watch *watch = &branch->enforcer->watch;
	int r = branch->cpus.fd < 0 ? -ENOENT : cw_cgroup_read_cpus(branch->cpus.fd, cpus);

	if (!cw_cgroup_is_gone(r))
		return r;
	cw_watch_close(watch, &branch->cpus);
	r = cw_watch_open(watch, &branch->cpus, branch->dir_fd, "cpuset.cpus");
	return r < 0 ? r : cw_cgroup_read_cpus(branch->cpus.fd, cpus);
}

static void watch_cpus(struct cw_branch *branch)
{
	(void)read_cpus(branch, &(struct cw_cpuset){ 0 });
}

int cw_branch_acquire(struct cw_enforcer *enforcer, const char *path, size_t tree_length,
		      struct cw_branch **result)
{
	const struct cw_hierarchy *hierarchy = enforcer->config.hierarchy;
	uint64_t id;
	CW_AUTO_CLOSE int fd = cw_cgroup_open(hierarchy, path, &id);
	CW_AUTO(cw_branch_release) struct cw_branch *branch = NULL;
	char parent[CW_CGROUP_PATH_SIZE];
	int r;

	if (fd < 0)
		return fd;
	*result = cw_index_find(&enforcer->branches_by_id, id, struct cw_branch, id);
	if (*result) {
		(*result)->users++;
		return 0;
	}

	branch = malloc(sizeof(*branch) + strlen(path) + 1);
	if (!branch)
		return -ENOMEM;
	*branch = (struct cw_branch){
		.enforcer = enforcer,
		.users = 1,
		.id = id,
		.dir_fd = CW_TAKE_FD(fd),
		.in_pod_tree = strlen(path) >= tree_length,
		.cpus = CW_WATCHED_FILE(cpus_written),
		.controllers = CW_WATCHED_FILE(controllers_written),
		.quota = CW_WATCHED_FILE(quota_written),
	};
	memcpy(branch->path, path, strlen(path) + 1);
	(void)cw_text_copy(parent, sizeof(parent), path);

	r = cw_index_add(&enforcer->branches_by_id, &branch->id);
	if (r == 0 && cw_cgroup_path_ascend(parent))
		r = cw_branch_acquire(enforcer, parent, tree_length, &branch->parent);
	if (r == 0 && cw_hierarchy_is_v2(hierarchy)) {
		watch_cpus(branch);
		r = cw_watch_open(&enforcer->watch, &branch->controllers, branch->dir_fd,
				  "cgroup.subtree_control");
	}
	if (r < 0)
		return r;
	*result = CW_TAKE_PTR(branch);
	return 0;
}

void cw_branch_release(struct cw_branch **pointer)
{
	struct cw_branch *branch = CW_TAKE_PTR(*pointer);

	if (!branch || --branch->users > 0)
		return;
	cw_index_remove(&branch->enforcer->branches_by_id, &branch->id);
	cw_watch_close(&branch->enforcer->watch, &branch->cpus);
	cw_watch_close(&branch->enforcer->watch, &branch->controllers);
	cw_watch_close(&branch->enforcer->watch, &branch->quota);
	cw_close(&branch->dir_fd);
	cw_branch_release(&branch->parent);
	free(branch);
}

int cw_branch_enable_cpuset(struct cw_branch *branch)
{
	int r = branch->parent ? cw_branch_enable_cpuset(branch->parent) : 0;

	if (r < 0)
		return r;
	watch_cpus(branch);
	return cw_cgroup_enable_cpuset(branch->dir_fd);
}

int cw_branch_widen(struct cw_branch *branch, const struct cw_container *container)
{
	const struct cw_cpuset *cpus = &container->wanted;
	struct cw_cpuset current;
	int r;

	if (!branch || !branch->in_pod_tree)
		return 0;
	r = cw_branch_widen(branch->parent, container);
	if (r == 0)
		r = read_cpus(branch, &current);
	/* An empty cpuset inherits; on v1 it has no tasks below it. */
	if (r < 0 || cw_cpuset_is_empty(&current) || cw_cpuset_is_subset(cpus, &current))
		return r;
	/* What drift left there is nothing to go back to. */
	if (!container->settled && !container->drifted_ns)
		(void)cw_undo_remember(branch->cpus.fd, false);
	current = cw_cpuset_or(&current, cpus);
	branch->enforcer->counters.cpuset_writes++;
	return cw_cgroup_write_cpus(branch->cpus.fd, &current);
}
