/*
 * Keeps some file descriptors in reserve, so that the agent can still repair cpusets, serve metrics
 * and save its state when it has no room for more containers.
 */
#pragma once

#include "base/error.h"

/* Raises RLIMIT_NOFILE to `wanted`, or as near as allowed. Fails if it stays too low to start. */
int cw_descriptors_raise_limit(unsigned long wanted, struct cw_error *error);

/* Fails with -EMFILE if tracking one more container would use the reserved descriptors. */
int cw_descriptors_check_room(struct cw_error *error);
