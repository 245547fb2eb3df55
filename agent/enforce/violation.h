/* Answers what BPF saw. That is only a hint: each is checked against the kernel before a write. */
#pragma once

#include "enforce/state.h"

/* A cw_ring_handler for struct cw_violation. */
void cw_answer_violation(const void *violation, void *enforcer);
