/* Workloads that hold CPUs whether or not they run, and how their CPUs are chosen. */
#pragma once

#include "allocate/state.h"

/* So that as many new holds cannot fail. Returns 0 or -ENOMEM. */
int cw_holds_make_room(struct cw_allocator *allocator, size_t more);
struct cw_hold *cw_hold_find(const struct cw_allocator *allocator,
			     const struct cw_identity *identity);

bool cw_item_concerns_hold(const struct cw_batch_item *item);
/* Changes the ledger for the batch's items of HOLD and RELEASE. The caller can roll that back. */
int cw_holds_decide(struct cw_allocator *allocator, struct cw_batch *batch,
		    struct cw_refusal *refusal);
/* Brings the list of holds in step with a batch that stands. */
void cw_holds_confirm(struct cw_allocator *allocator, const struct cw_batch *batch);

/* Gives each hold what it lacks, as far as that is free. */
void cw_holds_make_up(struct cw_allocator *allocator);
/* Notes what each has now, and marks those for which that is new. */
void cw_holds_update(struct cw_allocator *allocator);
