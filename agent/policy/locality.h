/* Whether a workload's CPUs are near the devices that it named. */
#pragma once

#include <stddef.h>

#include "policy/topology.h"

/* Returns true, and says why, if some are not. `is_named`: the operator chose the CPUs. */
bool cw_locality_is_poor(const struct cw_topology *topology, const struct cw_cpuset *cpus,
			 bool is_named, const uint64_t *device_nodes, size_t device_count,
			 struct cw_error *why);
