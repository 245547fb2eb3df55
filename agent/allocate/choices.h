/* Fits a workload of the host's in among those that have chosen CPUs for themselves. */
#pragma once

#include "allocate/state.h"

/*
 * Narrows `steering` further for `pod`, whose one container is `info`. Fails, and names
 * the victim, if the request could be met only by leaving something none of its CPUs.
 */
int cw_choices_steer(const struct cw_allocator *allocator, const struct cw_container_info *info,
		     struct cw_pod_spec *pod, struct cw_steering *steering,
		     struct cw_refusal *refusal);

/* Adds to its warnings what its CPUs cost others and itself. It held `before` until now. */
void cw_choices_warn(const struct cw_allocator *allocator, const struct cw_batch_item *item,
		     const struct cw_assignment *before);
