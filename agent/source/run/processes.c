/*
 * A workload lasts while it has a process: one in its cgroup, or one that is to be moved back
 * there. Any one is enough to watch.
 */
#include <string.h>

#include "base/events.h"
#include "base/process.h"
#include "cgroup/cgroup.h"
#include "source/run/internal.h"

#define LIST_LIMIT (64 * 1024 * 1024)
/* If processes come and go too fast for this many listings, the check is retried later. */
#define LISTINGS 4

static void drop_watch(struct cw_workload *workload)
{
	cw_event_free(&workload->exit_event);
	cw_close(&workload->pidfd);
}

void cw_run_unwatch(struct cw_workload *workload)
{
	drop_watch(workload);
	cw_free(&workload->others);
	workload->other_count = 0;
}

int cw_run_watch_process(struct cw_workload *workload, pid_t pid, event_callback_fn on_exit)
{
	CW_AUTO_CLOSE int pidfd = -1;

	/* Close the old pidfd first, in case the agent has no other descriptor to spare. */
	drop_watch(workload);
	pidfd = cw_process_open(pid);
	/* The id may have been reused by a thread that is not a process's leader. */
	if (pidfd == -EINVAL || pidfd == -ENOENT || (pidfd >= 0 && cw_process_has_exited(pidfd)))
		return -ESRCH;
	if (pidfd < 0)
		return pidfd;
	workload->exit_event = cw_event_on_readable(workload->run->base, pidfd, on_exit, workload);
	if (!workload->exit_event)
		return -ENOMEM;
	workload->watched = pid;
	workload->pidfd = CW_TAKE_FD(pidfd);
	return 0;
}

/* False is not proof of anything; it only causes the processes to be listed again. */
static bool watches_one_inside(const struct cw_workload *workload)
{
	const struct cw_run_config *config = &workload->run->config;
	char path[CW_CGROUP_PATH_SIZE];
	struct cw_task_entry record;

	if (workload->pidfd < 0 || cw_process_has_exited(workload->pidfd))
		return false;
	record = cw_bpf_record_of(config->bpf, workload->pidfd);
	if (record.container_id)
		return record.container_id == workload->cgroup_id && record.state == CW_TASK_INSIDE;
	return cw_hierarchy_locate(config->hierarchy, workload->watched, workload->watched, path) ==
		       0 &&
	       cw_cgroup_path_is_within(path, workload->cgroup);
}

static int make_room(struct cw_workload *workload, size_t count)
{
	cw_free(&workload->others);
	workload->others = calloc(count + 1, sizeof(*workload->others));
	return workload->others ? 0 : -ENOMEM;
}

static int list_cgroup(struct cw_workload *workload, int dir_fd)
{
	CW_AUTO_FREE char *text = NULL;
	size_t size;
	int r = cw_file_read(dir_fd, "cgroup.procs", LIST_LIMIT, &text, &size);

	if (r == 0)
		r = make_room(workload, size / 2);
	if (r < 0)
		return r;
	for (char *rest = text, *id; (id = strsep(&rest, "\n")) && *id;)
		workload->others[workload->other_count++] = (pid_t)strtol(id, NULL, 10);
	return 0;
}

static int list_by_census(struct cw_workload *workload)
{
	CW_AUTO_FREE struct cw_member *members = NULL;
	int count = cw_bpf_census_list(workload->run->config.bpf, &members);
	int r = count < 0 ? count : make_room(workload, (size_t)count);

	for (int i = 0; r == 0 && i < count; i++)
		workload->others[workload->other_count++] = (pid_t)members[i].pid;
	return r;
}

/* The census visits every task on the machine, so it is used only if cgroup.procs is not enough. */
static int list_processes(struct cw_workload *workload)
{
	const struct cw_run_config *config = &workload->run->config;
	CW_AUTO_CLOSE int fd =
		cw_hierarchy_open(config->hierarchy, CW_CONTROLLER_CPUSET, workload->cgroup);
	int r;

	cw_bpf_census_begin(config->bpf, workload->cgroup_id);
	r = fd < 0 ? fd : list_cgroup(workload, fd);
	if (r < 0)
		return cw_cgroup_is_gone(r) ? -ESRCH : r;
	if (!workload->other_count &&
	    (cw_cgroup_has_children(fd) || cw_bpf_departures(config->bpf) != workload->departures))
		r = list_by_census(workload);
	if (r < 0 || workload->other_count || cw_bpf_census_is_disturbed(config->bpf))
		return r;
	return -ESRCH;
}

/* From the youngest, which is likely to last longest. An old list's pids may have been reused. */
static int watch_next(struct cw_workload *workload, bool is_old, event_callback_fn on_exit)
{
	for (; workload->other_count; workload->other_count--) {
		int r = cw_run_watch_process(workload, workload->others[workload->other_count - 1],
					     on_exit);

		if (r != -ESRCH && (r < 0 || !is_old || watches_one_inside(workload)))
			return r;
	}
	drop_watch(workload);
	return -ESRCH;
}

int cw_run_watch_any(struct cw_workload *workload, event_callback_fn on_exit)
{
	int r = watches_one_inside(workload) ? 0 : watch_next(workload, true, on_exit);

	for (int listing = 0; r == -ESRCH; listing++) {
		r = listing < LISTINGS ? list_processes(workload) : -EAGAIN;
		if (r < 0)
			return r;
		r = watch_next(workload, false, on_exit);
	}
	return r;
}
