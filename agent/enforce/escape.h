/* Moves escaped tasks back into their container, each thread to the cgroup that it was in. */
#pragma once

#include "enforce/state.h"

/* `container` is NULL if it has gone. */
void cw_answer_escape(struct cw_enforcer *enforcer, struct cw_container *container,
		      const struct cw_violation *violation);
void cw_answer_displaced(struct cw_container *container, const struct cw_violation *violation);
