/* Narrows the ledger's choice of CPUs, for others' choices and for a workload's memory. */
#pragma once

#include "allocate/state.h"

/*
 * `pod` has `info` as its one container, and may then point to `steering`. Fails if the request
 * could be met only by harming something else, or only where its memory has no room.
 */
int cw_steer(const struct cw_allocator *allocator, const struct cw_container_info *info,
	     struct cw_pod_spec *pod, struct cw_steering *steering, struct cw_refusal *refusal);
