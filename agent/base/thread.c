#include "base/thread.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

_Static_assert(CPU_SETSIZE >= CW_MAX_CPUS, "cpu_set_t is too small");

int cw_thread_get_name(pid_t tid, char name[CW_THREAD_NAME_SIZE])
{
	CW_AUTO_CLOSE int fd = -1;
	char path[32];
	ssize_t length;

	snprintf(path, sizeof(path), "/proc/%d/comm", tid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	length = fd < 0 ? -1 : read(fd, name, CW_THREAD_NAME_SIZE);
	if (length <= 0)
		return cw_errno();
	name[length - 1] = '\0';
	return 0;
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

int cw_thread_follow_cpuset(pid_t tid)
{
	cpu_set_t all;

	memset(&all, 0xff, sizeof(all));
	return sched_setaffinity(tid, sizeof(all), &all) < 0 ? cw_errno() : 0;
}

int cw_thread_get_priority(pid_t tid)
{
	int policy = sched_getscheduler(tid);
	struct sched_param parameters;

	if (policy < 0 || sched_getparam(tid, &parameters) < 0)
		return cw_errno();
	return (policy & ~SCHED_RESET_ON_FORK) == SCHED_FIFO ? parameters.sched_priority : 0;
}

int cw_thread_set_priority(pid_t tid, int priority)
{
	const struct sched_param parameters = { .sched_priority = priority };

	return sched_setscheduler(tid, priority ? SCHED_FIFO | SCHED_RESET_ON_FORK : SCHED_OTHER,
				  &parameters) < 0
		       ? cw_errno()
		       : 0;
}
