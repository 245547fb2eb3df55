#include "model/memory.h"

enum cw_page_kind cw_page_kind_of(uint64_t huge_page_size)
{
	return huge_page_size == 2 << 20   ? CW_PAGES_2MI
	       : huge_page_size == 1 << 30 ? CW_PAGES_1GI
					   : CW_PAGES_OTHER_HUGE;
}

struct cw_memory cw_memory_on(const struct cw_memory_map *map, uint64_t nodes)
{
	struct cw_memory sum = { 0 };

	for (int node = 0; node < CW_MAX_NODES; node++)
		for (int kind = 0; (nodes & CW_NODE_BIT(node)) && kind < CW_PAGE_KINDS; kind++)
			sum.bytes[kind] += map->on[node].bytes[kind];
	return sum;
}

uint64_t cw_memory_huge(const struct cw_memory *memory)
{
	return memory->bytes[CW_PAGES_2MI] + memory->bytes[CW_PAGES_1GI] +
	       memory->bytes[CW_PAGES_OTHER_HUGE];
}

static uint64_t nearest_nodes(const struct cw_topology *topology, int from, uint64_t among)
{
	uint32_t least = UINT32_MAX;
	uint64_t nearest = 0;

	if (among & CW_NODE_BIT(from))
		return CW_NODE_BIT(from);
	for (int node = 0; node < CW_MAX_NODES; node++) {
		uint32_t distance = topology->has_distances ? topology->distances[from][node] : 0;

		if (!(among & CW_NODE_BIT(node)) || distance > least)
			continue;
		nearest = (distance < least ? 0 : nearest) | CW_NODE_BIT(node);
		least = distance;
	}
	return nearest;
}

uint64_t cw_local_nodes(const struct cw_topology *topology, const struct cw_cpuset *cpus,
			uint64_t with_memory)
{
	struct cw_cpuset online = cw_cpuset_and(cpus, &topology->online);
	uint64_t nodes = 0;

	cw_cpuset_foreach(cpu, &online)
		nodes |= nearest_nodes(topology, topology->cpus[cpu].node, with_memory);
	return nodes;
}

const char *cw_bytes_format(uint64_t bytes, char text[CW_BYTES_SIZE])
{
	double amount = (double)bytes / 1024;
	const char *prefix = "KMGTPE";

	for (; amount >= 1023.5; prefix++)
		amount /= 1024;
	snprintf(text, CW_BYTES_SIZE, "%.*f %ciB", *prefix != 'K' && amount < 9.95, amount,
		 *prefix);
	return text;
}
