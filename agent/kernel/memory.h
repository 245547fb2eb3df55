/* What the kernel says of each NUMA node's memory, and of a workload's. */
#pragma once

#include "cgroup/hierarchy.h"
#include "model/memory.h"

/* A mask of nodes. It is 0 on a kernel without NUMA, or if a node's id is CW_MAX_NODES or more. */
uint64_t cw_kernel_nodes_with_memory(void);

/* Fills in `total` and `available`. */
void cw_kernel_read_room(struct cw_memory_facts *facts);

/* The cgroup's own limits, not those of its ancestors. */
struct cw_memory cw_cgroup_memory_limit(const struct cw_hierarchy *hierarchy, const char *cgroup);

/*
 * The workload's anonymous, shared and huge pages, without the page cache. This does not stall the
 * workload, but may wait for its mmap lock. Returns 0 or -errno.
 */
int cw_cgroup_memory_used(const struct cw_hierarchy *hierarchy, const char *cgroup,
			  struct cw_memory_map *map);

/* Only what the memory controller has counted, which leaves out huge pages. It never waits. */
int cw_cgroup_memory_charged(const struct cw_hierarchy *hierarchy, const char *cgroup,
			     struct cw_memory_map *map);
