/*
 * When the agent places a cgroup's threads, it notes the rules on the cgroup's directory. The rules
 * identify the threads that were changed, so those can be restored with no agent running. A
 * thread's original affinity or scheduling policy is noted there too.
 */
#pragma once

#include <sys/types.h>

#include <sys/types.h>

#include "model/thread_rule.h"

/* Gives the empty text if there is no note. */
void cw_thread_note_read(int dir_fd, char text[CW_THREAD_RULES_SIZE]);
int cw_thread_note_write(int dir_fd, const char *text);

/*
 * Call before rules are applied: notes the affinity of each thread that has narrowed its own.
 * `effective_fd` is the cgroup's effective cpuset, which was `cpuset` a moment ago.
 */
int cw_thread_note_affinities(int dir_fd, int effective_fd, const struct cw_cpuset *cpuset);

/* A thread gets the whole cpuset if it has no noted affinity, or none of those CPUs is left. */
void cw_thread_put_affinity_back(int dir_fd, pid_t tid);
/* The priority that this agent or an earlier one has given the thread, or 0. */
int cw_thread_given_priority(int dir_fd, pid_t tid);

/* Gives the thread SCHED_FIFO. With `is_first`, its current policy is noted as the original. */
int cw_thread_give_priority(int dir_fd, pid_t tid, int priority, bool is_first);

/* Restores the noted policy, unless the thread no longer has the `priority` that it was given. */
void cw_thread_put_policy_back(int dir_fd, pid_t tid, int priority);
void cw_thread_forget_policy(int dir_fd, pid_t tid);

/* Restores each thread in or below the cgroup that a noted rule matches, and removes the notes. */
int cw_thread_note_put_back(int dir_fd);
