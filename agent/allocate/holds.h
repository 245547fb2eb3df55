/* Workloads that hold CPUs whether or not they run, and how their CPUs are chosen. */
#pragma once

#include "allocate/state.h"

/* Reserves room, so that adding `more` holds cannot fail. Returns 0 or -ENOMEM. */
int cw_holds_make_room(struct cw_allocator *allocator, size_t more);
struct cw_hold *cw_hold_find(const struct cw_allocator *allocator,
			     const struct cw_identity *identity);

bool cw_item_concerns_hold(const struct cw_batch_item *item);
/* Changes the ledger for the batch's items of HOLD and RELEASE. The caller can roll that back. */
int cw_holds_decide(struct cw_allocator *allocator, struct cw_batch *batch,
		    struct cw_refusal *refusal);
/* Updates the list of holds after a batch has succeeded. */
void cw_holds_confirm(struct cw_allocator *allocator, const struct cw_batch *batch);

/* Gives each hold the CPUs that it lacks, as far as they are free. */
void cw_holds_make_up(struct cw_allocator *allocator);
/* Refreshes each hold's outcome, and marks the holds whose CPUs have changed. */
void cw_holds_update(struct cw_allocator *allocator);
