/* The cpuset property of a container, and the extra operations that order.c needs on it. */
#pragma once

#include "enforce/state.h"

/* Sets the CPUs that the container should have. Nothing is written yet. */
void cw_container_want(struct cw_container *container, const struct cw_cpuset *cpus);

int cw_container_read_cpus(struct cw_container *container, struct cw_kernel_cpus *found,
			   struct cw_error *error);

/*
 * The fast path for a verified cpuset that only shrinks or only grows: one write, with no read
 * before it. Returns false if a full reconcile is needed.
 */
bool cw_container_write_at_once(struct cw_container *container, const struct cw_cpuset *cpus);
