/* Fits a workload of the host in among the others that have chosen CPUs for themselves. */
#pragma once

#include "allocate/state.h"

/*
 * Narrows `steering` further for `pod`, whose one container is `info`. Fails, and names the victim,
 * if the request can be met only by leaving a bystander none of the CPUs that it chose.
 */
int cw_choices_steer(const struct cw_allocator *allocator, const struct cw_container_info *info,
		     struct cw_pod_spec *pod, struct cw_steering *steering,
		     struct cw_refusal *refusal);

/*
 * Adds warnings about what the item's CPUs cost bystanders and the workload itself. `before` is its
 * previous assignment, or NULL.
 */
void cw_choices_warn(const struct cw_allocator *allocator, const struct cw_batch_item *item,
		     const struct cw_assignment *before);
