/*
 * A cgroup whose threads we place has the rules noted on its directory. Those say which threads we
 * have changed, so they can be put back with no agent. A thread that had an affinity or a policy
 * of its own has that noted there too.
 */
#pragma once

#include <sys/types.h>

#include <sys/types.h>

#include "model/thread_rule.h"

/* Gives the empty text if there is no note. */
void cw_thread_note_read(int dir_fd, char text[CW_THREAD_RULES_SIZE]);
int cw_thread_note_write(int dir_fd, const char *text);

/*
 * Before rules begin: notes the affinity of each thread that has narrowed itself. `effective_fd`
 * shows the cgroup's CPUs, which were `cpuset` a moment ago.
 */
int cw_thread_note_affinities(int dir_fd, int effective_fd, const struct cw_cpuset *cpuset);

/* One that had none of its own, or whose CPUs are no longer in the cpuset, gets the whole cpuset.
 */
void cw_thread_put_affinity_back(int dir_fd, pid_t tid);
/* The priority that it has from this agent or an earlier one, or 0. */
int cw_thread_given_priority(int dir_fd, pid_t tid);

/* Gives it SCHED_FIFO. With `is_first`, the policy that it has now is its own, and is noted. */
int cw_thread_give_priority(int dir_fd, pid_t tid, int priority, bool is_first);

/* It does nothing to a thread that does not have that priority from us. */
void cw_thread_put_policy_back(int dir_fd, pid_t tid, int priority);
void cw_thread_forget_policy(int dir_fd, pid_t tid);

/* Puts back each thread in and below the cgroup that a noted rule fits, and forgets the note. */
int cw_thread_note_put_back(int dir_fd);
