#include "policy/locality.h"

bool cw_locality_is_poor(const struct cw_topology *topology, const struct cw_cpuset *cpus,
			 const char *cause, const uint64_t *device_nodes, size_t device_count,
			 struct cw_error *why)
{
	struct cw_cpuset far = { 0 }, node_ids = { 0 };
	uint64_t near = 0;

	if (!device_count || __builtin_popcountll(topology->nodes) < 2)
		return false;
	for (size_t i = 0; i < device_count; i++)
		if (device_nodes[i] != topology->nodes)
			near |= device_nodes[i];
	if (!near) {
		cw_error_format(why, "the device had no say in the choice of CPUs, because the "
				     "firmware puts it on no NUMA node");
		return true;
	}
	cw_cpuset_foreach(cpu, cpus)
		if (!(near & CW_NODE_BIT(topology->cpus[cpu].node)))
			cw_cpuset_add(&far, cpu);
	if (cw_cpuset_is_empty(&far))
		return false;
	for (; near; near &= near - 1)
		cw_cpuset_add(&node_ids, cw_topology_node_id(topology, __builtin_ctzll(near)));
	cw_error_format(why, "CPUs %.200s are not on the device's NUMA node %.200s, %s",
			CW_CPULIST(&far), CW_CPULIST(&node_ids),
			cause ?: "which had too few free CPUs");
	return true;
}
