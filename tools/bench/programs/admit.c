/*
 * Times the arrival of an exclusive container, in milliseconds: from just before its first process
 * is moved in until its cpuset is written, which is after those of all shared containers.
 *
 * Given the shared containers, it makes the writes itself, as the floor.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/fanotify.h>

#include "support.h"

#define DEADLINE_MS 120000

static uint64_t time_agent(int procs_fd, const char *pid, int cpus_fd)
{
	CW_AUTO_CLOSE int fd = fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC, O_RDONLY);
	uint64_t start;

	if (fd < 0 || fanotify_mark(fd, FAN_MARK_ADD, FAN_MODIFY, cpus_fd, NULL) < 0)
		err(EXIT_FAILURE, "cannot watch for writes");
	start = cw_now();
	write_text(procs_fd, pid);
	if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, DEADLINE_MS) != 1)
		errx(EXIT_FAILURE, "the agent did not place the container");
	return cw_now() - start;
}

/* Reads the shared containers' cgroups from standard input, one on each line. */
static size_t open_shared(int **fds)
{
	CW_AUTO_FREE char *line = NULL;
	size_t count = 0, room = 0;
	ssize_t length;

	while ((length = getline(&line, &room, stdin)) > 0) {
		line[length - 1] = '\0';
		*fds = reallocarray(*fds, count + 1, sizeof(**fds));
		if (!*fds)
			errx(EXIT_FAILURE, "out of memory");
		(*fds)[count++] = open_in(line, "cpuset.cpus", O_WRONLY);
	}
	return count;
}

static uint64_t time_floor(int procs_fd, const char *pid, int cpus_fd, const char *exclusive,
			   const char *shared)
{
	CW_AUTO_FREE int *fds = NULL;
	size_t count = open_shared(&fds);
	uint64_t start = cw_now();

	write_text(procs_fd, pid);
	for (size_t i = 0; i < count; i++)
		write_text(fds[i], shared);
	write_text(cpus_fd, exclusive);
	return cw_now() - start;
}

int main(int argc, char **argv)
{
	CW_AUTO_CLOSE int procs_fd = -1, cpus_fd = -1, waiting_fd = -1;
	bool is_floor = argc == 7;
	uint64_t time;

	if (argc != 5 && !is_floor)
		errx(2, "usage: admit CPU PID CGROUP WAITING_CGROUP "
			"[EXCLUSIVE_CPUS SHARED_CPUS <SHARED_CGROUPS]");
	die_with_parent();
	procs_fd = open_in(argv[3], "cgroup.procs", O_WRONLY);
	cpus_fd = open_in(argv[3], "cpuset.cpus", O_RDWR);
	run_on(parse_cpu(argv[1]), is_floor ? AGENT_PRIORITY : TIMER_PRIORITY);
	/* The first move after a quiet time waits for an RCU grace period; the next does not. */
	waiting_fd = open_in(argv[4], "cgroup.procs", O_WRONLY);
	write_text(waiting_fd, argv[2]);

	time = is_floor ? time_floor(procs_fd, argv[2], cpus_fd, argv[5], argv[6])
			: time_agent(procs_fd, argv[2], cpus_fd);
	printf("%.3f\n", (double)time / CW_MILLISECOND);
	return EXIT_SUCCESS;
}
