/* Decides where each followed thread belongs, and puts it there. */
#pragma once

#include "enforce/thread_table.h"

/* Gives it the rule that fits the name. Its `affinity` must be up to date. */
void cw_thread_rename(struct cw_thread_table *table, struct cw_followed_thread *thread,
		      const char *name);

/* For a thread with no rule, whose affinity is its own choice. Returns false if it was removed. */
bool cw_thread_note_choice(struct cw_thread_table *table, struct cw_followed_thread *thread);

/* Forgets it, and passes its CPU on. */
void cw_thread_drop(struct cw_thread_table *table, struct cw_followed_thread *thread);

/* After a change of the owner's CPUs, or once all threads are known: finds each single a CPU. */
void cw_threads_reseat(struct cw_thread_table *table);

/*
 * Sets what differs, and tells BPF. Unless BPF has only just seen it in the container, that is
 * checked before anything is set. Returns 0 or -errno: -ESRCH if it has ended or left.
 */
int cw_thread_place(struct cw_thread_table *table, struct cw_followed_thread *thread,
		    bool is_fresh);

/* Gives it its own policy back, if we have given it a priority. */
void cw_thread_take_priority_back(const struct cw_thread_table *table,
				  struct cw_followed_thread *thread);

/* Whether its id still names a thread of the container. */
bool cw_thread_is_member(const struct cw_thread_table *table, pid_t pid, pid_t tid);
