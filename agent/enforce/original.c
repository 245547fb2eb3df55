#include "enforce/original.h"

#include "cgroup/undo.h"

/* We can place a cgroup before its manager has written the cpuset that we would have to restore. */
static bool is_being_set_up(const struct cw_container *container)
{
	return container->target.original == CW_ORIGINAL_FOUND &&
	       (container->target.is_starting ||
		cw_container_state(container) == CW_DRIFT_STARTING);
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
	note(container, &container->original, container->files[CW_FILE_CPUS].fd, &found->written);
	note(container, &container->subgroup.original, container->files[CW_FILE_SUBGROUP_CPUS].fd,
	     &found->subgroup);
}

void cw_original_note_own_write(struct cw_container *container, struct cw_original *original,
				const struct cw_cpuset *cpus)
{
	original->last = *cpus;
	original->own_batch = container->enforcer->write_batches + 1;
	/*
	 * Our write may cause no event. End its batch now, or the next foreign write would be in
	 * it.
	 */
	if (container->enforcer->due_timer && is_being_set_up(container))
		(void)event_add(container->enforcer->due_timer, CW_TIMEVAL(0));
}

/*
 * A write that is reported in the same batch as ours is ignored, since ours may have overwritten
 * it. So is a write by systemd (PID 1), which only writes back what we told it.
 */
void cw_original_note_write(struct cw_container *container, enum cw_file_id file, pid_t writer)
{
	struct cw_original *original =
		file == CW_FILE_CPUS ? &container->original : &container->subgroup.original;

	if ((file == CW_FILE_CPUS || file == CW_FILE_SUBGROUP_CPUS) && writer != 1 &&
	    container->enforcer->write_batches > original->own_batch)
		original->was_written = true;
}
