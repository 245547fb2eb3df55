#include "enforce/ancestor.h"

#include <string.h>

#include "cgroup/nesting.h"
#include "enforce/watch.h"

/*
 * Opens a CPU list file of the ancestor. The root has no such file, and elsewhere the file is a new
 * one each time that the cpuset controller is enabled again.
 */
static int open_list(struct cw_ancestor *ancestor, enum cw_file_id id)
{
	struct cw_watched_file *file = &ancestor->files[id];
	struct cw_cpuset cpus;

	if (file->fd >= 0 && cw_cgroup_is_gone(cw_cgroup_read_cpus(file->fd, &cpus)))
		cw_write_watch_close(&ancestor->enforcer->watch, file);
	return cw_watch_open(ancestor->enforcer, ancestor->files, id, ancestor->dir_fd);
}

static int open_cpus(struct cw_ancestor *ancestor)
{
	return open_list(ancestor, CW_FILE_CPUS);
}

void cw_ancestors_watch_exclusive(const struct cw_container *container)
{
	for (struct cw_ancestor *each = container->parent; each->parent; each = each->parent)
		if (!each->is_muted)
			(void)open_list(each, CW_FILE_EXCLUSIVE);
}

int cw_ancestor_watch(struct cw_ancestor *ancestor, struct cw_error *error)
{
	int r;

	ancestor->is_muted = false;
	if (!cw_hierarchy_is_v2(ancestor->enforcer->config.hierarchy))
		return 0;
	(void)open_cpus(ancestor);
	r = cw_watch_open(ancestor->enforcer, ancestor->files, CW_FILE_CONTROLLERS,
			  ancestor->dir_fd);
	return r < 0 ? cw_fail_on_file(error, r, "watch", ancestor->path, "cgroup.subtree_control")
		     : 0;
}

int cw_ancestor_acquire(struct cw_enforcer *enforcer, const char *child, size_t tree_length,
			struct cw_ancestor **result, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = enforcer->config.hierarchy;
	CW_AUTO(cw_ancestor_release) struct cw_ancestor *ancestor = NULL;
	char path[CW_CGROUP_PATH_SIZE];
	CW_AUTO_CLOSE int fd = -1;
	uint64_t id;
	int r;

	(void)cw_text_copy(path, sizeof(path), child);
	if (!cw_cgroup_path_ascend(path))
		return 0;
	fd = cw_cgroup_open(hierarchy, path, &id);
	if (fd < 0)
		return cw_fail(error, fd, "cannot open cgroup %.500s: %s", path, strerror(-fd));
	*result = cw_index_find(&enforcer->ancestors_by_id, id, struct cw_ancestor, id);
	if (*result) {
		(*result)->users++;
		return 0;
	}

	ancestor = malloc(sizeof(*ancestor) + strlen(path) + 1);
	if (!ancestor)
		return cw_fail_oom(error);
	*ancestor = (struct cw_ancestor){
		.enforcer = enforcer,
		.users = 1,
		.id = id,
		.dir_fd = CW_TAKE_FD(fd),
		.in_pod_tree = strlen(path) >= tree_length,
	};
	cw_watch_init(ancestor->files, true);
	memcpy(ancestor->path, path, strlen(path) + 1);
	if (cw_index_add(&enforcer->ancestors_by_id, &ancestor->id) < 0)
		return cw_fail_oom(error);
	r = cw_ancestor_acquire(enforcer, path, tree_length, &ancestor->parent, error);
	if (r == 0)
		r = cw_ancestor_watch(ancestor, error);
	if (r < 0)
		return r;
	*result = CW_TAKE_PTR(ancestor);
	return 0;
}

void cw_ancestor_mute(struct cw_ancestor *ancestor)
{
	cw_watch_close_all(ancestor->enforcer, ancestor->files);
	ancestor->is_muted = true;
}

void cw_ancestor_release(struct cw_ancestor **pointer)
{
	struct cw_ancestor *ancestor = CW_TAKE_PTR(*pointer);

	if (!ancestor || --ancestor->users > 0)
		return;
	cw_index_remove(&ancestor->enforcer->ancestors_by_id, &ancestor->id);
	cw_ancestor_mute(ancestor);
	cw_close(&ancestor->dir_fd);
	cw_ancestor_release(&ancestor->parent);
	free(ancestor);
}

static int enable_cpuset(struct cw_ancestor *ancestor, struct cw_error *error)
{
	int r = ancestor->parent ? enable_cpuset(ancestor->parent, error) : 0;

	if (r < 0)
		return r;
	(void)open_cpus(ancestor);
	r = cw_cgroup_enable_cpuset(ancestor->dir_fd);
	return r < 0 ? cw_fail_on_file(error, r, "add cpuset to", ancestor->path,
				       "cgroup.subtree_control")
		     : 0;
}

int cw_ancestors_enable_cpuset(const struct cw_container *container, struct cw_error *error)
{
	return enable_cpuset(container->parent, error);
}

static int widen(struct cw_ancestor *ancestor, const struct cw_container *container,
		 struct cw_error *error)
{
	/*
	 * A repair does not save the ancestor's value for undoing, because that value may be the
	 * drift.
	 */
	bool remember =
		!cw_container_is_verified(container) && !cw_container_has_drifted(container);
	int r;

	if (!ancestor || !ancestor->in_pod_tree)
		return 0;
	r = widen(ancestor->parent, container, error);
	if (r < 0)
		return r;
	r = open_cpus(ancestor);
	if (r < 0)
		return cw_fail_on_file(error, r, "open", ancestor->path, "cpuset.cpus");
	r = cw_nesting_widen(ancestor->files[CW_FILE_CPUS].fd, &container->wanted, remember);
	if (r < 0)
		return cw_fail_on_file(error, r, "widen", ancestor->path, "cpuset.cpus");
	ancestor->enforcer->counters.cpuset_writes += r;
	return 0;
}

int cw_ancestors_widen(const struct cw_container *container, struct cw_error *error)
{
	return widen(container->parent, container, error);
}

bool cw_ancestor_is_above(const struct cw_ancestor *top, const struct cw_container *container)
{
	const struct cw_ancestor *ancestor = container->parent;

	while (ancestor && ancestor != top)
		ancestor = ancestor->parent;
	return ancestor;
}

const struct cw_watched_file *cw_ancestors_find_lack(const struct cw_container *container,
						     enum cw_file_id id,
						     const struct cw_cpuset *cpus)
{
	const struct cw_watched_file *topmost = NULL;

	for (const struct cw_ancestor *each = container->parent; each; each = each->parent) {
		struct cw_cpuset listed;

		/*
		 * An empty cpuset.cpus inherits, but an empty cpuset.cpus.exclusive passes nothing
		 * down.
		 */
		if (cw_cgroup_read_cpus(each->files[id].fd, &listed) == 0 &&
		    !cw_cpuset_is_subset(cpus, &listed) &&
		    (id != CW_FILE_CPUS || !cw_cpuset_is_empty(&listed)))
			topmost = &each->files[id];
	}
	return topmost;
}

/* The topmost ancestor that withholds some of `wanted` from its descendants, or NULL. */
static const struct cw_ancestor *find_culprit(const struct cw_ancestor *ancestor,
					      const struct cw_cpuset *wanted,
					      struct cw_cpuset *passed_on)
{
	const struct cw_ancestor *above;

	if (!ancestor)
		return NULL;
	above = find_culprit(ancestor->parent, wanted, passed_on);
	if (above)
		return above;
	*passed_on = (struct cw_cpuset){ 0 };
	if (cw_cgroup_passes_cpuset(ancestor->dir_fd))
		(void)cw_cgroup_read_cpus_at(ancestor->dir_fd, "cpuset.cpus.effective", passed_on);
	return cw_cpuset_is_subset(wanted, passed_on) ? NULL : ancestor;
}

bool cw_ancestors_share_drift(struct cw_container *container)
{
	bool is_shared = container->drift[CW_PROPERTY_CPUSET].is_shared;
	const struct cw_ancestor *culprit;
	struct cw_container *other;
	struct cw_cpuset passed_on;

	if (is_shared || !cw_hierarchy_is_v2(container->enforcer->config.hierarchy))
		return is_shared;
	culprit = find_culprit(container->parent, &container->wanted, &passed_on);
	if (!culprit)
		return false;
	TAILQ_FOREACH(other, &container->enforcer->containers, link)
		other->drift[CW_PROPERTY_CPUSET].is_shared |=
			other != container && cw_ancestor_is_above(culprit, other) &&
			!cw_cpuset_is_subset(&other->wanted, &passed_on);
	return false;
}
