/* Compares each property of one container with the kernel, and writes what differs. */
#pragma once

#include "enforce/state.h"

/*
 * Two results ask for another look and are no failure: -ESTALE if news may explain a difference,
 * and -EAGAIN if the cpuset is right but the quota or the partition is out of reach. Nor is
 * -EINPROGRESS, which says that a slow write is under way, or is ready to be posted.
 */
int cw_reconcile(struct cw_container *container, struct cw_error *error);

static inline bool cw_reconcile_failed(int result)
{
	return result < 0 && result != -ESTALE && result != -EAGAIN && result != -EINPROGRESS;
}

bool cw_property_needs_worker(enum cw_property_id id);
