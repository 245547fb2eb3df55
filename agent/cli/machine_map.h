/* A drawing of the machine, with each CPU's owner, for 80 columns. */
#pragma once

#include <stdio.h>

#include "policy/topology.h"

struct cw_map_owner {
	const char *name; /* escaped when it is drawn */
	struct cw_cpuset cpus;
};

struct cw_machine_map {
	const struct cw_topology *topology;
	struct cw_cpuset reserved;
	/* A CPU that several hold is drawn as the last one's; one that none holds, as shared. */
	const struct cw_map_owner *owners;
	size_t owner_count;
	bool colour;
	struct cw_cpuset isolated; /* free, and not shared */
};

/* One line, such as "16 CPUs, 8 cores, 2 L3 caches, 2 NUMA nodes, 1 socket". */
void cw_machine_describe(FILE *out, const struct cw_topology *topology);

/* Lists the online CPUs by socket, NUMA node, L3 cache and core, and returns their number. */
int cw_machine_order(const struct cw_topology *topology, int order[CW_MAX_CPUS]);

void cw_machine_map_draw(FILE *out, const struct cw_machine_map *map);
