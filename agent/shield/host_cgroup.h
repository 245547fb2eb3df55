/*
 * The root's cpuset cannot be narrowed, so its processes are moved to a cgroup whose cpuset can. On
 * v1 that is most of the host; on v2 under systemd there are none.
 */
#pragma once

#include <jansson.h>

#include "cgroup/hierarchy.h"

/* If the root has a process to move, makes the cgroup with the root's CPUs and returns 1. */
int cw_host_cgroup_open(const struct cw_hierarchy *hierarchy, struct cw_error *error);

/*
 * Moves the root's processes in, all but the caller. Returns a list of those that would not move.
 */
json_t *cw_host_cgroup_fill(const struct cw_hierarchy *hierarchy);

/* Moves the processes back to the root, with all that they have started, and removes the cgroup. */
int cw_host_cgroup_close(const struct cw_hierarchy *hierarchy, struct cw_error *error);
