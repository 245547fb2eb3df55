#include "base/thread.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

_Static_assert(CPU_SETSIZE >= CW_MAX_CPUS, "cpu_set_t is too small");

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

int cw_thread_get_policy(pid_t tid, struct cw_thread_policy *policy)
{
	struct sched_param parameters;

	policy->policy = sched_getscheduler(tid);
	if (policy->policy < 0 || sched_getparam(tid, &parameters) < 0)
		return cw_errno();
	policy->priority = parameters.sched_priority;
	return 0;
}

int cw_thread_set_policy(pid_t tid, struct cw_thread_policy policy)
{
	const struct sched_param parameters = { .sched_priority = policy.priority };

	return sched_setscheduler(tid, policy.policy, &parameters) < 0 ? cw_errno() : 0;
}

int cw_thread_get_priority(pid_t tid)
{
	struct cw_thread_policy found;
	int r = cw_thread_get_policy(tid, &found);

	return r ?: (found.policy & ~SCHED_RESET_ON_FORK) == SCHED_FIFO ? found.priority : 0;
}
