/* Other processes and their threads. All return -errno on failure; -ESRCH if the task is gone. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/thread.h"

/* Returns a pidfd. */
int cw_process_open(pid_t pid);
bool cw_process_has_exited(int pidfd);

/* From the kernel's linux/sched.h. */
#define CW_PF_FORKNOEXEC 0x00000040
#define CW_PF_KTHREAD 0x00200000
#define CW_PF_NO_SETAFFINITY 0x04000000

struct cw_process_stat {
	unsigned int flags;
	int64_t start_ticks; /* since boot; with the id, it names one thread for the whole boot */
};

int cw_process_read_stat(pid_t tid, struct cw_process_stat *stat);
/* Converts a CLOCK_BOOTTIME time to the unit of `start_ticks`. */
int64_t cw_process_ticks(uint64_t ns);

/* A thread's id and start time, as in "4021/183377". */
struct cw_thread_key {
	char text[40];
};

int cw_thread_key(pid_t tid, struct cw_thread_key *key);

struct cw_process_ids {
	pid_t pid; /* of the thread's process */
	uid_t uid; /* the real UID */
};

int cw_process_read_ids(pid_t tid, struct cw_process_ids *ids);

#define CW_THREAD_NAME_SIZE 16

/* The name that `ps` shows, cut to fit. */
int cw_thread_get_name(pid_t tid, char *name, size_t size);

/* Like cw_thread_get_name(), for messages. Returns `name`: "unknown" if the process is gone. */
const char *cw_process_name(pid_t pid, char *name, size_t size);

/* False for a kernel thread, and for a process that has exited. */
bool cw_process_is_user_space(pid_t pid);

/* The next id in an open /proc or task list, which may be NULL; 0 after the last. */
pid_t cw_process_next(DIR *proc);

/* Sets the affinity of every thread of this process, and ignores any failure. */
void cw_own_threads_set_affinity(const struct cw_cpuset *cpus);
