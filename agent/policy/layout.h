/*
 * The topology, indexed for selection. At each level, groups are numbered from 0 in the order of
 * their ids. Every mask of nodes inside the policy uses these numbers, so it has no gaps and no
 * node without CPUs.
 */
#pragma once

#include "policy/topology.h"

enum cw_level {
	CW_LEVEL_NODE,
	CW_LEVEL_SOCKET,
	CW_LEVEL_L3,
	CW_LEVEL_CORE,
	CW_LEVEL_COUNT,
};

struct cw_cpu_group {
	int id;
	int size;
	struct cw_cpuset cpus;
};

struct cw_layout {
	struct cw_topology topology;
	int cpu_count;
	int group_count[CW_LEVEL_COUNT];
	struct cw_cpu_group *groups[CW_LEVEL_COUNT];
	uint16_t group_of[CW_LEVEL_COUNT][CW_MAX_CPUS];
	uint64_t socket_nodes[CW_MAX_CPUS]; /* the nodes that each socket touches */
};

/* `layout` starts zeroed, and needs cw_layout_clear() even after a failure. */
int cw_layout_init(struct cw_layout *layout, const struct cw_topology *topology);
void cw_layout_clear(struct cw_layout *layout);

/* Rounded down, as in kubelet: with two threads per core, one offline thread makes it 1. */
static inline int cw_layout_average_size(const struct cw_layout *layout, enum cw_level level)
{
	return layout->cpu_count / layout->group_count[level];
}

/* All CPUs of the groups that `cpus` touches. */
struct cw_cpuset cw_layout_widen(const struct cw_layout *layout, enum cw_level level,
				 const struct cw_cpuset *cpus);

/* The part of `cpus` that is on one node. */
static inline struct cw_cpuset cw_layout_on_node(const struct cw_layout *layout, int node,
						 const struct cw_cpuset *cpus)
{
	return cw_cpuset_and(&layout->groups[CW_LEVEL_NODE][node].cpus, cpus);
}

struct cw_cpuset cw_layout_cpus_of_nodes(const struct cw_layout *layout, uint64_t nodes);
uint64_t cw_layout_nodes_of_cpus(const struct cw_layout *layout, const struct cw_cpuset *cpus);

static inline uint64_t cw_layout_all_nodes(const struct cw_layout *layout)
{
	return UINT64_MAX >> (CW_MAX_NODES - layout->group_count[CW_LEVEL_NODE]);
}
