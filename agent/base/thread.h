/* How one thread is scheduled. Thread 0 is the caller. All return -errno on failure. */
#pragma once

#include <sys/types.h>

#include "base/cpuset.h"

int cw_thread_get_affinity(pid_t tid, struct cw_cpuset *cpus);
int cw_thread_set_affinity(pid_t tid, const struct cw_cpuset *cpus);

/* Asks for every CPU, which the kernel cuts down to the thread's cpuset, now and later. */
int cw_thread_follow_cpuset(pid_t tid);

struct cw_thread_policy {
	int policy; /* as sched_setscheduler(2) takes it, with its flag */
	int priority;
};

int cw_thread_get_policy(pid_t tid, struct cw_thread_policy *policy);
int cw_thread_set_policy(pid_t tid, struct cw_thread_policy policy);

/* Returns the SCHED_FIFO priority, or 0 under any other policy. */
int cw_thread_get_priority(pid_t tid);
