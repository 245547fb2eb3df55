/* Applies a change in the safe order: whoever gives a CPU up does so before anyone gains it. */
#pragma once

#include "enforce/state.h"

int cw_apply_in_order(struct cw_enforcer *enforcer, const struct cw_change *change,
		      struct cw_error *error);

/* For when an owner has gone: what its partition held is released, and may make another's. */
void cw_follow_partitions(struct cw_enforcer *enforcer);
