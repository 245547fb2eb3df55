/* The life of a tracked container, in the enforcer and in BPF. */
#pragma once

#include "enforce/state.h"

int cw_container_track(struct cw_enforcer *enforcer, struct cw_tracking *tracking,
		       struct cw_error *error);
/* It must be in no queue. Its entry in BPF stays. */
void cw_container_free(struct cw_container **container);

/* The next reconcile opens them again. */
void cw_container_close_files(struct cw_container *container);

/* Tells BPF where the container's threads may run. */
int cw_container_allow(struct cw_container *container, const struct cw_cpuset *cpus,
		       struct cw_error *error);

/* Returns 1 if the thread is in the container, 0 if it is elsewhere, or -errno. */
int cw_container_has_thread(const struct cw_container *container,
			    const struct cw_violation *violation);

/* Whether nobody is going to give it the CPUs that it should have, for now. */
static inline bool cw_container_is_left_as_found(const struct cw_container *container)
{
	return container->enforcer->mode == CW_MODE_PAUSED || container->target.is_advisory;
}
