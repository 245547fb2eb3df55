/* Turns what a request has done into its answer and its decision. */
#pragma once

#include "allocate/state.h"

/* `info` is the container that the answer is about, or NULL. */
void cw_conclude(struct cw_allocator *allocator, const struct cw_container_info *info,
		 struct cw_answer *answer, struct cw_decision *decision);

/* Says what the kernel must grant for the decision to stand. */
void cw_add_conditions(const struct cw_allocator *allocator, struct cw_change *change);
