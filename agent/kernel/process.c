#include "kernel/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

_Static_assert(CPU_SETSIZE >= CW_MAX_CPUS, "cpu_set_t is too small");

int cw_process_open(pid_t pid)
{
	int fd = pidfd_open(pid, 0);

	return fd < 0 ? cw_errno() : fd;
}

bool cw_process_has_exited(int pidfd)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0;
}

static int read_proc_file(pid_t pid, const char *name, char **content)
{
	char path[64];
	int r;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	r = cw_file_read(AT_FDCWD, path, 4096, content, NULL);
	return r == -ENOENT ? -ESRCH : r;
}

int cw_process_start_time(pid_t pid, int64_t *ticks)
{
	enum {
		NAME_FIELD = 2,
		START_TIME_FIELD = 22
	};
	CW_AUTO_FREE char *stat = NULL;
	int r = read_proc_file(pid, "stat", &stat);
	const char *field;

	if (r < 0)
		return r;
	/* The name may hold anything, spaces and brackets included. */
	field = strrchr(stat, ')');
	for (int i = NAME_FIELD; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return -EBADMSG;
	*ticks = strtoll(field, NULL, 10);
	return 0;
}

const char *cw_process_name(pid_t pid, char *name, size_t size)
{
	CW_AUTO_FREE char *command = NULL;

	if (read_proc_file(pid, "comm", &command) == 0 && *command)
		command[strlen(command) - 1] = '\0';
	(void)cw_text_copy(name, size, command ?: "unknown");
	return name;
}

bool cw_process_is_user_space(pid_t pid)
{
	char path[64], target;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return readlink(path, &target, 1) > 0;
}

pid_t cw_process_next(DIR *proc)
{
	const struct dirent *entry;
	pid_t pid = 0;

	while (pid <= 0 && proc && (entry = readdir(proc)))
		pid = (pid_t)strtol(entry->d_name, NULL, 10);
	return pid;
}

int cw_thread_get_affinity(pid_t tid, struct cw_cpuset *cpus)
{
	/* The kernel refuses a mask that is smaller than its count of possible CPUs. */
	cpu_set_t mask[8];

	if (sched_getaffinity(tid, sizeof(mask), mask) < 0)
		return cw_errno();
	*cpus = (struct cw_cpuset){ 0 };
	for (int cpu = 0; cpu < CW_MAX_CPUS; cpu++)
		if (CPU_ISSET(cpu, mask))
			cw_cpuset_add(cpus, cpu);
	return 0;
}

int cw_thread_set_affinity(pid_t tid, const struct cw_cpuset *cpus)
{
	cpu_set_t mask;

	CPU_ZERO(&mask);
	cw_cpuset_foreach(cpu, cpus)
		CPU_SET(cpu, &mask);
	return sched_setaffinity(tid, sizeof(mask), &mask) < 0 ? cw_errno() : 0;
}

void cw_own_threads_set_affinity(const struct cw_cpuset *cpus)
{
	CW_AUTO_CLOSEDIR DIR *threads = opendir("/proc/self/task");

	for (pid_t tid; (tid = cw_process_next(threads));)
		(void)cw_thread_set_affinity(tid, cpus);
}

int cw_thread_follow_cpuset(pid_t tid)
{
	cpu_set_t all;

	memset(&all, 0xff, sizeof(all));
	return sched_setaffinity(tid, sizeof(all), &all) < 0 ? cw_errno() : 0;
}
