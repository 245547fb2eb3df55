/* Compares one container with the kernel, and writes what differs. Its state changes only here. */
#pragma once

#include "enforce/state.h"

/* Gives it other CPUs to be held to. Nothing is written yet. */
void cw_container_want(struct cw_container *container, const struct cw_cpuset *cpus);

/*
 * Two results ask for another look and are no failure: -ESTALE if news may explain a difference,
 * and -EAGAIN if the cpuset is right but the quota or the partition is out of reach.
 */
int cw_reconcile(struct cw_container *container, struct cw_error *error);

static inline bool cw_reconcile_failed(int result)
{
	return result < 0 && result != -ESTALE && result != -EAGAIN;
}
