/* The second cpuset that crun keeps below a container. Its tasks get the CPUs that both have. */
#pragma once

#include "enforce/state.h"

#define CW_SUBGROUP_NONE                                                                           \
	((struct cw_subgroup){ .cpus = CW_WATCHED_FILE(CW_FILE_SUBGROUP_CPUS),                     \
			       .controllers = CW_WATCHED_FILE(CW_FILE_SUBGROUP_CONTROLLERS),       \
			       .quota = CW_WATCHED_FILE(CW_FILE_SUBGROUP_QUOTA) })

static inline bool cw_subgroup_is_open(const struct cw_container *container)
{
	return container->subgroup.cpus.fd >= 0;
}

/* Completes `found`, which has what the container's own files say. */
int cw_subgroup_read(struct cw_container *container, struct cw_kernel_cpus *found,
		     struct cw_error *error);

/* Gives it the wanted CPUs, which the container's own cpuset must have. */
int cw_subgroup_write(struct cw_container *container, struct cw_error *error);

void cw_subgroup_close(struct cw_container *container);
