/* The property that binds an owner's memory to NUMA nodes, unless its manager has chosen nodes. */
#include "cgroup/mems.h"
#include "base/log.h"
#include "enforce/incident.h"
#include "enforce/slow_write.h"
#include "enforce/watch.h"

static int fd_of(const struct cw_container *container)
{
	return container->files[CW_FILE_MEMS].fd;
}

static struct cw_cpuset wanted_by(const struct cw_container *container)
{
	return cw_cpuset_of_word(container->target.mems);
}

static void let_go(struct cw_container *container, enum cw_mems_state state)
{
	container->mems.state = state;
	cw_watch_close_property(container->enforcer, container->files, CW_PROPERTY_MEMS);
}

/* Whether the cgroup's manager has chosen the nodes. A runtime may write its choice after ours. */
static bool is_managers(const struct cw_container *container, const struct cw_cpuset *found,
			bool is_noted)
{
	const struct cw_cpuset wanted = wanted_by(container);
	bool is_overwritten = container->drift[CW_PROPERTY_MEMS].state == CW_DRIFT_STARTING &&
			      !cw_cpuset_equal(found, &wanted);
	struct cw_cpuset below = { 0 };

	if (container->target.manager_has_mems || (is_noted && !is_overwritten))
		return false;
	/* crun writes cpuset.mems only in its subgroup. */
	if (container->target.has_subgroup)
		(void)cw_cgroup_read_cpus_at(container->dir_fd, CW_SUBGROUP "/" CW_MEMS_FILE,
					     &below);
	return cw_mems_are_narrow(container->dir_fd, found) ||
	       cw_mems_are_narrow(container->dir_fd, &below);
}

/*
 * A container in an unknown state is checked once, because an earlier agent may have bound its
 * memory. A pin that ends is restored by the pin source instead.
 */
static bool may_need_release(const struct cw_container *container)
{
	const struct cw_target *target = &container->target;

	return target->watches_tasks && cw_enforcer_may_write(container->enforcer) &&
	       (container->mems.state == CW_MEMS_BOUND ||
		(container->mems.state == CW_MEMS_UNKNOWN && cw_target_may_have_owned(target)));
}

static void compare(struct cw_container *container, struct cw_look *look)
{
	const struct cw_cpuset wanted = wanted_by(container);
	bool is_noted = cw_undo_recall(fd_of(container), &(struct cw_cpulist){ "" }) == 0;

	if (!container->target.mems) {
		look->finding = is_noted ? CW_FOUND_WRONG : CW_FOUND_NOT_OURS;
		if (!is_noted)
			let_go(container, CW_MEMS_FREE);
	} else if (is_managers(container, &look->nodes, is_noted)) {
		cw_undo_forget(fd_of(container));
		let_go(container, CW_MEMS_MANAGERS);
	} else {
		/* Nodes that the manager wrote at our request are not the original value. */
		if (!is_noted && cw_enforcer_may_write(container->enforcer))
			(void)cw_undo_remember_as(
				fd_of(container),
				container->target.manager_has_mems &&
						cw_mems_are_narrow(container->dir_fd, &look->nodes)
					? ""
					: CW_CPULIST(&look->nodes));
		container->mems.state = CW_MEMS_BOUND;
		look->finding =
			cw_cpuset_equal(&look->nodes, &wanted) ? CW_FOUND_RIGHT : CW_FOUND_WRONG;
	}
}

static int read_mems(struct cw_container *container, struct cw_look *look, struct cw_error *error)
{
	int r;

	if (CW_TAKE(container->mems.wanted, container->target.mems) != container->target.mems)
		container->drift[CW_PROPERTY_MEMS].state = CW_DRIFT_PENDING;
	if (container->enforcer->mode == CW_MODE_OBSERVING ||
	    (!container->target.mems && !may_need_release(container)))
		return 0;
	r = cw_watch_open(container->enforcer, container->files, CW_FILE_MEMS, container->dir_fd)
		    ?: cw_cgroup_read_cpus(fd_of(container), &look->nodes);
	if (r == 0)
		compare(container, look);
	else
		let_go(container, container->mems.state);
	/* The cpuset property handles a cgroup or a controller that has gone. */
	return r == 0 || cw_cgroup_is_gone(r)
		       ? 0
		       : cw_fail_on_file(error, r, "read", container->cgroup, CW_MEMS_FILE);
}

static int bind_or_release(int dir_fd, int fd, const struct cw_cpuset *nodes)
{
	return cw_cpuset_is_empty(nodes) ? cw_mems_put_back(dir_fd, fd)
					 : cw_mems_bind(dir_fd, fd, nodes);
}

/* An empty cgroup has no pages to migrate, so write at once, before its first task arrives. */
static int begin_write(struct cw_container *container, struct cw_look *look)
{
	const struct cw_cpuset wanted = wanted_by(container);

	if (container->target.mems && !cw_cgroup_has_children(container->dir_fd) &&
	    !cw_cgroup_is_populated(container->dir_fd))
		return cw_cgroup_write_cpus(fd_of(container), &wanted);
	return cw_slow_write_begin(container, look, container->dir_fd, fd_of(container), &wanted);
}

static int write_mems(struct cw_container *container, struct cw_look *look, struct cw_error *error)
{
	int r;

	if (!cw_slow_write_take_result(look, &r))
		r = begin_write(container, look);
	if (r == -EINPROGRESS)
		return r;
	if (r < 0)
		(void)cw_fail_on_file(error, r, "write", container->cgroup, CW_MEMS_FILE);
	else
		cw_report_rewrite(container);
	if (!CW_TAKE(container->mems.is_failing, r < 0) && r < 0 && !cw_cgroup_is_gone(r))
		cw_log_warning("%s: %s; will keep trying", CW_NAME_OF(container), error->message);
	return r;
}

static void describe(const struct cw_container *container, const struct cw_look *look,
		     struct cw_incident *incident)
{
	const struct cw_cpuset wanted = wanted_by(container);

	incident->found = incident->wanted;
	snprintf(incident->difference, sizeof(incident->difference),
		 CW_MEMS_FILE " was '%.100s', not %.100s", CW_CPULIST(&look->nodes),
		 CW_CPULIST(&wanted));
}

static const struct cw_watched_file *find_cause(const struct cw_container *container,
						CW_UNUSED const struct cw_look *look)
{
	return &container->files[CW_FILE_MEMS];
}

/* cpuset.mems is emptied when a scope ends or the controller is disabled, which is not drift. */
static bool is_innocent(struct cw_container *container, const struct cw_look *look)
{
	enum cw_drift_state state = container->drift[CW_PROPERTY_MEMS].state;

	return !container->target.mems || state == CW_DRIFT_PENDING ||
	       state == CW_DRIFT_POSTPONED || cw_cpuset_is_empty(&look->nodes);
}

const struct cw_property_ops cw_mems_ops = {
	.read = read_mems,
	.write = write_mems,
	.write_slowly = bind_or_release,
	.describe = describe,
	.find_cause = find_cause,
	.is_innocent = is_innocent,
	.cure = "would write " CW_MEMS_FILE,
	.is_optional = true,
};
