/* The second cpuset that crun keeps below a container. Its tasks get the CPUs that both have. */
#pragma once

#include "enforce/state.h"

static inline bool cw_subgroup_is_open(const struct cw_container *container)
{
	return container->files[CW_FILE_SUBGROUP_CPUS].fd >= 0;
}

/* Completes `found`, which has what the container's own files say. */
int cw_subgroup_read(struct cw_container *container, struct cw_kernel_cpus *found,
		     struct cw_error *error);
