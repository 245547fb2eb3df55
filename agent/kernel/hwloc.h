/*
 * Topology and device locality, from hwloc. Both calls change the environment for a moment, which
 * is the only way to keep hwloc's plugins out: no other thread may be using it.
 */
#pragma once

#include "base/error.h"
#include "policy/topology.h"

/*
 * `description` is an hwloc XML file, an hwloc synthetic description, or NULL for this machine,
 * whatever the caller's own cpuset. The caller frees the result.
 */
int cw_hwloc_load(const char *description, struct cw_topology **topology, struct cw_error *error);

/*
 * The NUMA nodes (bit i for node i) nearest to a device, named by PCI address or interface name.
 * Slow: it enumerates the buses.
 */
int cw_hwloc_device_nodes(const char *description, const char *device, uint64_t *nodes,
			  struct cw_error *error);
