/* Whether a workload's CPUs are near the devices that it named. */
#pragma once

#include <stddef.h>

#include "policy/topology.h"

/*
 * Returns true, and says why, if some CPUs are not near the devices. `cause`, unless it is NULL,
 * replaces the default explanation that the NUMA node had too few free CPUs.
 */
bool cw_locality_is_poor(const struct cw_topology *topology, const struct cw_cpuset *cpus,
			 const char *cause, const uint64_t *device_nodes, size_t device_count,
			 struct cw_error *why);

/* The `cause` for a workload that asked for the CPUs `named`, which may be none. */
static inline const char *cw_locality_cause(const struct cw_cpuset *named)
{
	return cw_cpuset_is_empty(named) ? NULL : "but were asked for by number";
}
