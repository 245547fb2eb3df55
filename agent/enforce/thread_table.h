/*
 * The threads of one owner that the enforcer follows. With thread rules, that is all of them.
 * Without rules, it is those that are bound to one CPU, which must keep one when the owner's CPUs
 * change.
 */
#pragma once

#include "base/process.h"
#include "base/thread.h"
#include "enforce/state.h"
#include "model/thread_rule.h"

struct cw_followed_thread {
	uint64_t tid;
	TAILQ_ENTRY(cw_followed_thread) link, single_link;
	pid_t pid;
	char name[CW_THREAD_NAME_SIZE];
	const struct cw_thread_rule *rule; /* NULL if none fits */
	bool is_single; /* the thread is to have one CPU, by its rule or by its own choice */
	int cpu;        /* that CPU, or -1 while the thread has none */

	struct cw_cpuset affinity; /* as it was last seen */
	struct cw_cpuset asked;    /* what we last set; empty if its affinity is not our doing */
	int priority;              /* the priority that we last set, or 0 */
	unsigned int generation;   /* the table's generation when the thread was last placed */
	bool has_drifted;          /* drift has been counted, and is not yet repaired */
	bool is_in_doubt;          /* the last change of affinity may have been the kernel's */
	bool has_entry;            /* in BPF */
};

TAILQ_HEAD(cw_thread_list, cw_followed_thread);

struct cw_thread_table {
	struct cw_container *container;
	struct cw_thread_rules *rules; /* or NULL */
	struct cw_index by_tid;
	struct cw_thread_list all, singles;
	struct cw_cpuset taken; /* by the threads whose rule gives them a CPU each */

	enum cw_following following; /* as BPF has it */
	uint64_t followed_since_ns;
	bool is_listed; /* all threads from before then are known; until they are, none is placed */
	struct cw_cpuset cpuset, owned; /* the container's CPUs when the threads were last placed */
	unsigned int generation; /* goes up whenever the kernel may have reset their affinities */

	/* A pass looks at every thread, a few in each turn of the loop. */
	struct event *pass_timer;
	struct cw_followed_thread *cursor;
	bool is_checking_membership;
	bool pass_is_due, pass_checks_membership;
	bool is_behind; /* a pass must run as soon as threads may be placed again */

	struct cw_rate event_rate, repair_rate;
	struct event *unmute_timer; /* pending while the table is muted for too many events */
};

/* `on_pass` and `on_unmute` are given the table. Returns NULL for want of memory. */
struct cw_thread_table *cw_thread_table_new(struct cw_container *container,
					    event_callback_fn on_pass, event_callback_fn on_unmute);

/* Leaves the threads as they are. */
void cw_thread_table_free(struct cw_thread_table **table);

/* Returns NULL if it is not there. */
struct cw_followed_thread *cw_thread_table_find(const struct cw_thread_table *table, pid_t tid);

/* Returns NULL if there is no room. */
struct cw_followed_thread *cw_thread_table_add(struct cw_thread_table *table, pid_t pid, pid_t tid);
void cw_thread_table_remove(struct cw_thread_table *table, struct cw_followed_thread *thread);

/* Records whether the thread is to have one CPU, and which. */
void cw_thread_table_seat(struct cw_thread_table *table, struct cw_followed_thread *thread,
			  bool is_single, int cpu);

/* Tells BPF what the thread is like now. */
void cw_thread_table_publish(const struct cw_thread_table *table,
			     struct cw_followed_thread *thread);

void cw_thread_table_start_pass(struct cw_thread_table *table);
