/* Compares each property of one container with the kernel, and writes what differs. */
#pragma once

#include "enforce/state.h"

/*
 * Three results are not failures. -ESTALE: a pending update may explain a difference, so check
 * again later. -EAGAIN: the cpuset is right, but another property has to be retried. -EINPROGRESS:
 * a slow write is running, or is ready to be posted to its worker.
 */
int cw_reconcile(struct cw_container *container, struct cw_error *error);

static inline bool cw_reconcile_failed(int result)
{
	return result < 0 && result != -ESTALE && result != -EAGAIN && result != -EINPROGRESS;
}

bool cw_property_needs_worker(enum cw_property_id id);
