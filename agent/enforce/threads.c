/*
 * The property for an owner's threads. It keeps the note of their rules on the cgroup, and has BPF
 * follow them. The threads are placed as BPF announces them, and after each write of the cpuset.
 */
#include <fcntl.h>
#include <string.h>

#include "cgroup/thread_note.h"
#include "enforce/slow_write.h"
#include "enforce/thread_events.h"

static const char *rules_of(const struct cw_container *container)
{
	return container->thread_rules ?: "";
}

/*
 * An owner with one CPU and no rules needs no following, unless it already has a table, whose
 * threads may be waiting to get a CPU back.
 */
static int follow(struct cw_container *container, struct cw_error *error)
{
	bool is_worth_it = container->threads || *rules_of(container) ||
			   cw_cpuset_count(&container->wanted) > 1;
	int r = 0;

	if (cw_target_is_owner(&container->target) && container->target.watches_tasks &&
	    is_worth_it)
		r = cw_threads_follow(container, rules_of(container));
	else
		cw_thread_table_free(&container->threads);
	return r < 0 ? cw_fail(error, r, "cannot follow the threads of cgroup %.500s: %s",
			       container->cgroup, strerror(-r))
		     : 0;
}

static int read_note(struct cw_container *container, struct cw_look *look, struct cw_error *error)
{
	char noted[CW_THREAD_RULES_SIZE];

	if (container->enforcer->mode == CW_MODE_OBSERVING)
		return 0;
	/* Only the agent writes the note, so read it once, and only where there can be one. */
	if (!container->thread_note_is_right &&
	    (container->has_had_thread_rules || cw_target_may_have_owned(&container->target))) {
		cw_thread_note_read(container->dir_fd, noted);
		container->thread_note_is_right = strcmp(noted, rules_of(container)) == 0;
		if (!container->thread_note_is_right) {
			look->finding = cw_enforcer_may_write(container->enforcer)
						? CW_FOUND_WRONG
						: CW_FOUND_NOT_OURS;
			return 0;
		}
	}
	return follow(container, error);
}

/*
 * Runs on the worker: restores the threads that the old rules placed. `cpuset` is empty unless new
 * rules apply to running threads, whose affinities are then noted first.
 */
static int change_rules(int dir_fd, int effective_fd, const struct cw_cpuset *cpuset)
{
	int r = cw_thread_note_put_back(dir_fd);

	return r < 0 || cw_cpuset_is_empty(cpuset)
		       ? r
		       : cw_thread_note_affinities(dir_fd, effective_fd, cpuset);
}

/* Starts the worker on a change of rules. Returns 0 if there is no thread to restore or to note. */
static int begin_change(struct cw_container *container, struct cw_look *look)
{
	const char *file = cw_cgroup_effective_file(container->enforcer->config.hierarchy);
	CW_AUTO_CLOSE int fd = openat(container->dir_fd, file, O_RDONLY | O_CLOEXEC);
	struct cw_cpuset cpuset = { 0 };
	char noted[CW_THREAD_RULES_SIZE];

	cw_thread_note_read(container->dir_fd, noted);
	if (*rules_of(container) && !container->target.is_starting &&
	    (cw_cgroup_has_children(container->dir_fd) ||
	     cw_cgroup_is_populated(container->dir_fd)))
		(void)cw_cgroup_read_cpus(fd, &cpuset);
	if (!*noted && cw_cpuset_is_empty(&cpuset))
		return 0;
	return cw_slow_write_begin(container, look, container->dir_fd,
				   fd < 0 ? container->dir_fd : fd, &cpuset);
}

/* The threads that the previous rules placed are restored first. */
static int write_note(struct cw_container *container, struct cw_look *look, struct cw_error *error)
{
	int r;

	if (!cw_slow_write_take_result(look, &r))
		r = begin_change(container, look);
	if (r == 0 && *rules_of(container))
		r = cw_thread_note_write(container->dir_fd, rules_of(container));
	if (r < 0)
		return cw_fail(error, r,
			       "cannot note the rules for the threads of cgroup %.500s: %s",
			       container->cgroup, strerror(-r));
	container->thread_note_is_right = true;
	return follow(container, error);
}

const struct cw_property_ops cw_threads_ops = {
	.read = read_note,
	.write = write_note,
	.write_slowly = change_rules,
	.is_optional = true,
};
