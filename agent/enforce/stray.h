/* Answers a thread that ran, or could run, on a CPU that is not its container's. */
#pragma once

#include "enforce/state.h"

void cw_answer_stray(struct cw_container *container, const struct cw_violation *violation);
