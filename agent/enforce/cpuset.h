/* Reads and writes one container's cpuset. It judges nothing: reconcile.c does. */
#pragma once

#include "enforce/state.h"

int cw_container_read_cpus(struct cw_container *container, struct cw_kernel_cpus *found,
			   struct cw_error *error);

/* Makes the kernel go from `found` to the wanted CPUs, and checks that it has. */
int cw_container_write_cpus(struct cw_container *container, const struct cw_kernel_cpus *found,
			    struct cw_error *error);

/*
 * For a cpuset that is known to be right, and only shrinks or only grows: one write, with no look
 * before it. Returns false if it takes more.
 */
bool cw_container_write_at_once(struct cw_container *container, const struct cw_cpuset *cpus);
