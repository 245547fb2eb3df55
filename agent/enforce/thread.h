/* Decides where each followed thread belongs, and puts it there. */
#pragma once

#include "enforce/thread_table.h"

/* Gives the thread the rule that matches `name`. `thread->affinity` must be up to date. */
void cw_thread_rename(struct cw_thread_table *table, struct cw_followed_thread *thread,
		      const char *name);

/*
 * Records the affinity that a thread with no rule has chosen. Returns false if the thread was
 * removed from the table.
 */
bool cw_thread_note_choice(struct cw_thread_table *table, struct cw_followed_thread *thread);

/* Removes the thread from the table, and gives its CPU to a thread that waits for one. */
void cw_thread_drop(struct cw_thread_table *table, struct cw_followed_thread *thread);

/*
 * Finds a CPU for each thread that needs its own. Call this after the owner's CPUs change, and once
 * all its threads are known.
 */
void cw_threads_reseat(struct cw_thread_table *table);

/*
 * Sets the thread's affinity and priority where they differ, and tells BPF. Unless `is_fresh` says
 * that BPF has just seen the thread in the container, its membership is checked first. Returns 0 or
 * -errno: -ESRCH if the thread has exited or left.
 */
int cw_thread_place(struct cw_thread_table *table, struct cw_followed_thread *thread,
		    bool is_fresh);

/* Restores the thread's scheduling policy, if we have given it a priority. */
void cw_thread_take_priority_back(const struct cw_thread_table *table,
				  struct cw_followed_thread *thread);

/* Whether `tid` still names a thread of the container. */
bool cw_thread_is_member(const struct cw_thread_table *table, pid_t pid, pid_t tid);
