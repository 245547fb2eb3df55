/* Narrows the CPUs that the ledger picks from, to suit others' choices and a workload's memory. */
#pragma once

#include "allocate/state.h"

/*
 * `pod` has `info` as its one container, and may be left pointing to `steering`. Fails if the
 * request can be met only by harming a bystander, or only where its memory has no room.
 */
int cw_steer(const struct cw_allocator *allocator, const struct cw_container_info *info,
	     struct cw_pod_spec *pod, struct cw_steering *steering, struct cw_refusal *refusal);
