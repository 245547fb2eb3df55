/* The machine as kubelet sees it. A plain value; kernel/hwloc.h fills it in. */
#pragma once

#include "base/cpuset.h"

/* NUMA node ids are below this, as in kubelet, so that a set of nodes is one word. */
#define CW_MAX_NODES 64
#define CW_NODE_BIT(node) (UINT64_C(1) << (node))

struct cw_cpu {
	int core; /* the lowest online CPU of its core */
	int socket;
	int node;
	int l3; /* the socket where no L3 is reported */
};

struct cw_topology {
	struct cw_cpuset online;
	struct cw_cpu cpus[CW_MAX_CPUS]; /* by CPU id; only online ones are meaningful */
	uint64_t nodes;                  /* bit i for NUMA node i, those without CPUs included */
	bool has_distances;
	uint32_t distances[CW_MAX_NODES][CW_MAX_NODES];
	/* What the topology lists without details, because it is offline or hidden from lstopo. */
	struct cw_cpuset undescribed_cpus;
	int undescribed_nodes;
	int node_id_excess[CW_MAX_NODES]; /* see cw_topology_node_id() */
};

static inline struct cw_cpuset cw_topology_cpus_of_node(const struct cw_topology *topology,
							int node)
{
	struct cw_cpuset cpus = { 0 };

	cw_cpuset_foreach(cpu, &topology->online)
		if (topology->cpus[cpu].node == node)
			cw_cpuset_add(&cpus, cpu);
	return cpus;
}

/*
 * The kernel's id for a node, to show to people. It equals `node`, except on a machine with ids
 * from CW_MAX_NODES on, whose last nodes are renumbered downwards, in order, until they fit.
 */
static inline int cw_topology_node_id(const struct cw_topology *topology, int node)
{
	return node + topology->node_id_excess[node];
}
