/*
 * Applies a change in the safe order: each CPU is taken from its old users before it is handed on.
 */
#pragma once

#include "enforce/state.h"

enum cw_phase {
	CW_PHASE_BEGIN,
	CW_PHASE_PARTITIONS,
	CW_PHASE_OWNERS_SHRINK,
	CW_PHASE_SHARERS_MOVE,
	CW_PHASE_OWNERS_GROW,
	CW_PHASE_END,
};

/* The caller sets the first three members, and zeroes the rest. */
struct cw_progress {
	struct cw_enforcer *enforcer;
	const struct cw_change *change;
	struct cw_error *error;

	enum cw_phase next;
	unsigned int moves;
	unsigned int awaited;
	bool follows_partitions;
	bool owners_changed;
	int result; /* the first failure that makes the change fail */
};

/*
 * A phase begins only when the worker has finished the previous phase's writes. On -EINPROGRESS,
 * wait for the worker and call again. The loop goes on repairing meanwhile.
 */
int cw_apply_in_order(struct cw_progress *progress);

/* Makes the partitions that had to wait for a release. Returns -EINPROGRESS likewise, or 0. */
int cw_make_due_partitions(struct cw_enforcer *enforcer);
