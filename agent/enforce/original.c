#include "enforce/original.h"

#include "cgroup/undo.h"

/* We can place a cgroup before its manager has written the cpuset that it is meant to have. */
static bool is_being_set_up(const struct cw_container *container)
{
	return container->target.original == CW_ORIGINAL_FOUND &&
	       (container->target.is_starting || container->state == CW_CONTAINER_STARTING);
}

static void note(const struct cw_container *container, struct cw_original *original, int fd,
		 const struct cw_cpuset *written)
{
	bool was_written = CW_TAKE(original->was_written, false);

	if (fd < 0)
		return;
	if (original->is_noted) {
		if (is_being_set_up(container) &&
		    (was_written || !cw_cpuset_equal(written, &original->last)))
			(void)cw_undo_replace(fd, CW_CPULIST(written));
	} else if (cw_enforcer_may_write(container->enforcer)) {
		original->is_noted = true;
		if (container->target.original == CW_ORIGINAL_EMPTY)
			(void)cw_undo_remember_as(fd, "");
		else if (container->target.original == CW_ORIGINAL_FOUND)
			(void)cw_undo_remember_as(fd, CW_CPULIST(written));
	}
	original->last = *written;
}

void cw_original_note(struct cw_container *container, const struct cw_kernel_cpus *found)
{
	struct cw_subgroup *subgroup = &container->subgroup;

	note(container, &container->original, container->cpus.fd, &found->written);
	note(container, &subgroup->original, subgroup->cpus.fd, &found->subgroup);
}

void cw_original_note_own_write(struct cw_container *container, struct cw_original *original,
				const struct cw_cpuset *cpus)
{
	original->last = *cpus;
	original->own_batch = container->enforcer->write_batches + 1;
}

/*
 * A write that is announced together with ours may have come before it, and been overwritten.
 * systemd writes back what we have told it.
 */
void cw_original_note_write(const struct cw_container *container, struct cw_original *original,
			    pid_t writer)
{
	original->was_written |=
		writer != 1 && container->enforcer->write_batches > original->own_batch;
}
