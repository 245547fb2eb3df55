/*
 * Handles BPF's violations. Each is only a hint, and is checked against the kernel before any
 * write.
 */
#pragma once

#include "enforce/state.h"

/* A cw_ring_handler for struct cw_violation. */
void cw_answer_violation(const void *violation, void *enforcer);
