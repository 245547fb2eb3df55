#include "enforce/subgroup.h"

#include <fcntl.h>

#include "enforce/watch.h"

/* crun makes the directory, moves the task in, and only then hands the controllers down. */
static int open_files(struct cw_container *container)
{
	struct cw_enforcer *enforcer = container->enforcer;

	if (cw_subgroup_is_open(container))
		return 0;
	/* Each sweep asks this of every container, and counting children is the quicker test. */
	if (!container->target.has_subgroup || !cw_cgroup_has_children(container->dir_fd) ||
	    faccessat(container->dir_fd, CW_SUBGROUP, F_OK, 0))
		return -ENOENT;
	if (cw_hierarchy_is_v2(enforcer->config.hierarchy))
		(void)cw_watch_open(enforcer, container->files, CW_FILE_SUBGROUP_CONTROLLERS,
				    container->dir_fd);
	return cw_watch_open(enforcer, container->files, CW_FILE_SUBGROUP_CPUS, container->dir_fd);
}

/*
 * A repair skips looking for a subgroup that has never been seen. The next reconcile looks for it.
 */
static bool is_worth_a_look(const struct cw_container *container, const struct cw_cpuset *written)
{
	return container->subgroup.was_seen || cw_container_state(container) != CW_DRIFT_VERIFIED ||
	       cw_cpuset_equal(written, &container->wanted);
}

int cw_subgroup_read(struct cw_container *container, struct cw_kernel_cpus *found,
		     struct cw_error *error)
{
	int r = is_worth_a_look(container, &found->written) ? open_files(container) : -ENOENT;

	found->subgroup = found->written;
	if (cw_cgroup_is_gone(r))
		return 0;
	if (r == 0)
		r = cw_cgroup_read_cpus(container->files[CW_FILE_SUBGROUP_CPUS].fd,
					&found->subgroup);
	if (r < 0)
		return cw_fail_on_file(error, r, "read", container->cgroup,
				       cw_property_files[CW_FILE_SUBGROUP_CPUS].name);

	/* The cpuset that a new subgroup starts with is not drift. */
	if (!CW_TAKE(container->subgroup.was_seen, true) &&
	    cw_container_state(container) == CW_DRIFT_VERIFIED)
		container->drift[CW_PROPERTY_CPUSET].state = CW_DRIFT_PENDING;
	if (cw_cpuset_overlaps(&found->subgroup, &found->effective))
		found->effective = cw_cpuset_and(&found->subgroup, &found->effective);
	return 0;
}
