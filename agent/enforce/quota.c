#include "enforce/quota.h"

#include <string.h>

#include "cgroup/undo.h"
#include "enforce/incident.h"

static const char *file_name(const struct cw_enforcer *enforcer)
{
	return cw_cgroup_quota_file(enforcer->config.hierarchy);
}

static int open_quota(struct cw_enforcer *enforcer, struct cw_watched_file *file,
		      const char *cgroup, struct cw_error *error)
{
	CW_AUTO_CLOSE int dir_fd = -1;
	int r;

	if (file->fd >= 0)
		return 0;
	dir_fd = cw_hierarchy_open(enforcer->config.hierarchy, CW_CONTROLLER_CPU, cgroup);
	r = dir_fd < 0 ? dir_fd
		       : cw_write_watch_open(&enforcer->watch, file, dir_fd, file_name(enforcer));
	return r < 0 ? cw_fail_on_file(error, r, "open", cgroup, file_name(enforcer)) : 0;
}

static int lift(struct cw_container *container, struct cw_watched_file *file, const char *cgroup,
		struct cw_error *error)
{
	struct cw_enforcer *enforcer = container->enforcer;
	int r = open_quota(enforcer, file, cgroup, error);
	int64_t quota;

	if (r < 0)
		return r;
	r = cw_cgroup_read_quota(file->fd, &quota);
	if (r < 0) {
		cw_write_watch_close(&enforcer->watch, file);
		return cw_fail_on_file(error, r, "read", cgroup, file_name(enforcer));
	}
	if (quota == CW_QUOTA_UNLIMITED)
		return 0;
	(void)cw_undo_remember(file->fd, true);
	cw_report_rewrite(container);
	r = cw_cgroup_write_quota(enforcer->config.hierarchy, file->fd, CW_QUOTA_UNLIMITED);
	return r < 0 ? cw_fail_on_file(error, r, "write", cgroup, file_name(enforcer)) : 0;
}

typedef int quota_change(struct cw_container *, struct cw_watched_file *, const char *cgroup,
			 struct cw_error *);

static int change_subgroup(struct cw_container *container, quota_change *change,
			   struct cw_error *error)
{
	char path[CW_CGROUP_PATH_SIZE];
	int r;

	if (!container->subgroup.was_seen ||
	    cw_cgroup_path_join(path, container->cgroup, CW_SUBGROUP) < 0)
		return 0;
	r = change(container, &container->subgroup.quota, path, error);
	return cw_cgroup_is_gone(r) ? 0 : r;
}

static int lift_all(struct cw_container *container, struct cw_error *error)
{
	struct cw_ancestor *parent = container->parent;
	int r = lift(container, &container->quota, container->cgroup, error);

	if (r == 0)
		r = change_subgroup(container, lift, error);
	if (r == 0 && container->target.parent_has_quota)
		r = lift(container, &parent->quota, parent->path, error);
	/* On v1 the runtime may not have made the cgroup in the cpu hierarchy yet. */
	return cw_cgroup_is_gone(r) ? -EAGAIN : r;
}

/*
 * The note stays and the file is watched, since systemd may still hold the lifted quota and write
 * it back. Returns 1 while there is a note, 0 if there is none, or -errno.
 */
static int restore(struct cw_container *container, struct cw_watched_file *file, const char *cgroup,
		   struct cw_error *error)
{
	struct cw_enforcer *enforcer = container->enforcer;
	int r = open_quota(enforcer, file, cgroup, error);
	struct cw_quota noted;
	int64_t found;

	if (r < 0)
		return r;
	r = cw_undo_recall_quota(file->fd, &noted);
	if (r == 0)
		r = cw_cgroup_read_quota(file->fd, &found);
	if (r == 0 && found == CW_QUOTA_UNLIMITED) {
		cw_report_rewrite(container);
		r = cw_cgroup_write_quota(enforcer->config.hierarchy, file->fd, noted.microseconds);
	} else if (r == 0 && found != noted.microseconds) {
		/* Its manager has set another since. */
		cw_undo_forget(file->fd);
		r = -ENODATA;
	}
	if (r == 0)
		return 1;
	cw_write_watch_close(&enforcer->watch, file);
	return r == -ENODATA ? 0
			     : cw_fail_on_file(error, r, "put back", cgroup, file_name(enforcer));
}

static bool has_lifted_sibling(const struct cw_container *container)
{
	const struct cw_container *other;

	TAILQ_FOREACH(other, &container->enforcer->containers, link)
		if (other->parent == container->parent && other->target.quota == CW_QUOTA_LIFT)
			return true;
	return false;
}

static int restore_all(struct cw_container *container, struct cw_error *error)
{
	struct cw_ancestor *parent = container->parent;
	int below = change_subgroup(container, restore, error);
	int r = below < 0 ? below : restore(container, &container->quota, container->cgroup, error);

	container->quota_restored = below == 0 && (r == 0 || cw_cgroup_is_gone(r));
	if (r > 0 && container->target.parent_has_quota && !has_lifted_sibling(container))
		r = restore(container, &parent->quota, parent->path, error);
	return r < 0 && !cw_cgroup_is_gone(r) ? r : 0;
}

int cw_reconcile_quota(struct cw_container *container, struct cw_error *error)
{
	switch (container->target.quota) {
	case CW_QUOTA_LIFT:
		container->quota_restored = false;
		return lift_all(container, error);
	case CW_QUOTA_RESTORE:
		return container->quota_restored ? 0 : restore_all(container, error);
	case CW_QUOTA_LEAVE:
		break;
	}
	return 0;
}
