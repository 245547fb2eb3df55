/* The row for a container's cpuset, and what a change needs of it besides. */
#pragma once

#include "enforce/state.h"

/* Gives it other CPUs to be held to. Nothing is written yet. */
void cw_container_want(struct cw_container *container, const struct cw_cpuset *cpus);

int cw_container_read_cpus(struct cw_container *container, struct cw_kernel_cpus *found,
			   struct cw_error *error);

/*
 * For a cpuset that is known to be right, and only shrinks or only grows: one write, with no look
 * before it. Returns false if it takes more.
 */
bool cw_container_write_at_once(struct cw_container *container, const struct cw_cpuset *cpus);
