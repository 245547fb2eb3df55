/* Other processes and their threads. All return -errno on failure; -ESRCH if it is gone. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/cpuset.h"

/* Returns a pidfd. */
int cw_process_open(pid_t pid);
bool cw_process_has_exited(int pidfd);

/* In clock ticks since boot. With the pid, it names one process for the whole boot. */
int cw_process_start_time(pid_t pid, int64_t *ticks);

/* The name that `ps` shows. Returns `name`, which is "unknown" if the process is gone. */
const char *cw_process_name(pid_t pid, char *name, size_t size);

/* False for a kernel thread, and for a process that has exited. */
bool cw_process_is_user_space(pid_t pid);

/* The next id in an open /proc or task list, which may be NULL; 0 after the last. */
pid_t cw_process_next(DIR *proc);

/* Thread 0 is the caller. */
int cw_thread_get_affinity(pid_t tid, struct cw_cpuset *cpus);
int cw_thread_set_affinity(pid_t tid, const struct cw_cpuset *cpus);
/* For every thread of this process. One that the kernel will not move stays as it is. */
void cw_own_threads_set_affinity(const struct cw_cpuset *cpus);

/* Asks for every CPU, which the kernel cuts down to the thread's cpuset, now and later. */
int cw_thread_follow_cpuset(pid_t tid);
