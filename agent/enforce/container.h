/* The life of a tracked container, in the enforcer and in BPF. */
#pragma once

#include "enforce/state.h"

int cw_container_track(struct cw_enforcer *enforcer, struct cw_tracking *tracking,
		       struct cw_error *error);
/* The container must not be in a queue. Its entry in the BPF map stays. */
void cw_container_free(struct cw_container **container);

/* The next reconcile opens them again. */
void cw_container_close_files(struct cw_container *container);

/* Keeps an owner's cgroup.procs open, since opening it would be a tenth of an escape's repair. */
void cw_container_open_procs(struct cw_container *container);

/* Tells BPF where the container's threads may run. */
int cw_container_allow(struct cw_container *container, const struct cw_cpuset *cpus,
		       struct cw_error *error);

/* Returns 1 if the thread is in the container, 0 if it is elsewhere, or -errno. */
int cw_container_has_thread(const struct cw_container *container,
			    const struct cw_violation *violation);

/*
 * Whether the container's cpuset is left alone for now: in a pause, or if its target is advisory.
 */
static inline bool cw_container_is_left_as_found(const struct cw_container *container)
{
	return container->enforcer->mode == CW_MODE_PAUSED || container->target.is_advisory;
}
