/*
 * The property that lifts an owner's CFS quota, which could only throttle it, and later restores
 * it.
 */
#include "enforce/incident.h"
#include "enforce/property.h"
#include "enforce/watch.h"

/* From the bottom: on v1 a parent's quota cannot be lower than its children's. */
enum level {
	SUBGROUP,
	CONTAINER,
	PARENT,
};

_Static_assert(PARENT + 1 == CW_QUOTAS, "a look has room for each level");

struct place {
	struct cw_enforcer *enforcer;
	struct cw_watched_file *files;
	enum cw_file_id id;
	const char *cgroup;
};

static struct place place_of(struct cw_container *container, enum level level)
{
	struct cw_ancestor *parent = container->parent;

	if (level == PARENT)
		return (struct place){ container->enforcer, parent->files, CW_FILE_QUOTA,
				       parent->path };
	return (struct place){ container->enforcer, container->files,
			       level == SUBGROUP ? CW_FILE_SUBGROUP_QUOTA : CW_FILE_QUOTA,
			       container->cgroup };
}

static int fd_of(const struct place *place)
{
	return place->files[place->id].fd;
}

static void close_file(const struct place *place)
{
	cw_write_watch_close(&place->enforcer->watch, &place->files[place->id]);
}

static int fail(const struct place *place, int code, const char *operation, struct cw_error *error)
{
	return cw_fail_on_file(error, code, operation, place->cgroup,
			       cw_property_file_name(place->enforcer->config.hierarchy, place->id));
}

static int read_file(const struct place *place, int64_t *microseconds, struct cw_error *error)
{
	CW_AUTO_CLOSE int dir_fd = -1;
	int r;

	if (fd_of(place) < 0) {
		dir_fd = cw_hierarchy_open(place->enforcer->config.hierarchy, CW_CONTROLLER_CPU,
					   place->cgroup);
		r = dir_fd < 0 ? dir_fd
			       : cw_watch_open(place->enforcer, place->files, place->id, dir_fd);
		if (r < 0)
			return fail(place, r, "open", error);
	}
	r = cw_cgroup_read_quota(fd_of(place), microseconds);
	if (r == 0)
		return 0;
	close_file(place);
	return fail(place, r, "read", error);
}

/*
 * Finds the quota to restore. The undo note is kept and the file stays watched, because systemd may
 * still hold the lifted quota and write it back. Returns 1 while there is a note, 0 if there is
 * none, or -errno.
 */
static int recall(const struct place *place, int64_t found, int64_t *wanted, struct cw_error *error)
{
	struct cw_quota noted;
	int r = cw_undo_recall_quota(fd_of(place), &noted);

	if (r == 0 && (found == CW_QUOTA_UNLIMITED || found == noted.microseconds)) {
		*wanted = noted.microseconds;
		return 1;
	}
	/* The cgroup's manager has set a different quota since, so the note is obsolete. */
	if (r == 0)
		cw_undo_forget(fd_of(place));
	close_file(place);
	return r == 0 || r == -ENODATA ? 0 : fail(place, r, "put back", error);
}

/* Returns 1 if we manage the quota at this level, 0 if not, or -errno. */
static int read_level(struct cw_container *container, enum level level, struct cw_look *look,
		      struct cw_error *error)
{
	const struct place place = place_of(container, level);
	int64_t found, wanted = CW_QUOTA_UNLIMITED;
	int r = read_file(&place, &found, error);

	if (r == 0)
		r = container->target.quota == CW_QUOTA_LIFT
			    ? 1
			    : recall(&place, found, &wanted, error);
	if (r <= 0 || found == wanted)
		return r;
	look->finding = CW_FOUND_WRONG;
	look->quotas[level].is_due = true;
	look->quotas[level].microseconds = wanted;
	return 1;
}

/* On v1 the runtime may not have made the cgroup in the cpu hierarchy yet. */
static int unless_gone(const struct cw_container *container, enum level level, int result)
{
	if (!cw_cgroup_is_gone(result))
		return result;
	return level != SUBGROUP && container->target.quota == CW_QUOTA_LIFT ? -EAGAIN : 0;
}

static bool has_lifted_sibling(const struct cw_container *container)
{
	const struct cw_container *other;

	TAILQ_FOREACH(other, &container->enforcer->containers, link)
		if (other->parent == container->parent && other->target.quota == CW_QUOTA_LIFT)
			return true;
	return false;
}

static int read_quotas(struct cw_container *container, struct cw_look *look, struct cw_error *error)
{
	const struct cw_target *target = &container->target;
	bool lifts = target->quota == CW_QUOTA_LIFT;
	int below = 0, r;

	if (!cw_enforcer_may_write(container->enforcer) || target->quota == CW_QUOTA_LEAVE ||
	    (!lifts && container->quota_restored))
		return 0;
	look->finding = CW_FOUND_RIGHT;
	if (container->subgroup.was_seen)
		below = unless_gone(container, SUBGROUP,
				    read_level(container, SUBGROUP, look, error));
	if (below < 0)
		return below;
	r = unless_gone(container, CONTAINER, read_level(container, CONTAINER, look, error));
	container->quota_restored = below == 0 && r == 0;
	if (r > 0 && target->parent_has_quota && (lifts || !has_lifted_sibling(container)))
		r = unless_gone(container, PARENT, read_level(container, PARENT, look, error));
	return MIN(r, 0);
}

static int write_level(struct cw_container *container, enum level level, int64_t microseconds,
		       struct cw_error *error)
{
	const struct place place = place_of(container, level);
	int r;

	if (microseconds == CW_QUOTA_UNLIMITED)
		(void)cw_undo_remember(fd_of(&place), true);
	cw_report_rewrite(container);
	r = cw_cgroup_write_quota(place.enforcer->config.hierarchy, fd_of(&place), microseconds);
	return r < 0 ? unless_gone(container, level, fail(&place, r, "write", error)) : 0;
}

static int write_quotas(struct cw_container *container, struct cw_look *look,
			struct cw_error *error)
{
	int r = 0;

	for (enum level level = SUBGROUP; r == 0 && level <= PARENT; level++)
		if (look->quotas[level].is_due)
			r = write_level(container, level, look->quotas[level].microseconds, error);
	return r;
}

/*
 * The cgroup's manager rewrites the quota at each resize, so a difference is not counted as drift.
 */
const struct cw_property_ops cw_quota_ops = {
	.read = read_quotas,
	.write = write_quotas,
};
