/* How one thread is scheduled. Thread 0 is the caller. All return -errno on failure. */
#pragma once

#include <sys/types.h>

#include "base/cpuset.h"

#define CW_THREAD_NAME_SIZE 16

int cw_thread_get_name(pid_t tid, char name[CW_THREAD_NAME_SIZE]);

int cw_thread_get_affinity(pid_t tid, struct cw_cpuset *cpus);
int cw_thread_set_affinity(pid_t tid, const struct cw_cpuset *cpus);

/* Asks for every CPU, which the kernel cuts down to the thread's cpuset, now and later. */
int cw_thread_follow_cpuset(pid_t tid);

/* Under SCHED_FIFO; 0 stands for any other policy. Its children do not inherit one that we set. */
int cw_thread_get_priority(pid_t tid);
int cw_thread_set_priority(pid_t tid, int priority);
