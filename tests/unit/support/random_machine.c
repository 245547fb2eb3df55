#include "support/random_machine.h"

#include <stdlib.h>
#include <string.h>

static unsigned short state[3];

void random_seed(unsigned int seed)
{
	/* Consecutive seeds would otherwise start with related numbers. */
	uint64_t mixed = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 16;

	for (int i = 0; i < 3; i++)
		state[i] = mixed >> 16 * i;
}

int random_below(int limit)
{
	return (int)(erand48(state) * limit);
}

struct cw_cpuset random_cpus(const struct cw_cpuset *cpus, int percent)
{
	struct cw_cpuset some = { 0 };

	cw_cpuset_foreach(cpu, cpus)
		if (random_below(100) < percent)
			cw_cpuset_add(&some, cpu);
	return some;
}

uint64_t random_device(const struct cw_topology *topology)
{
	int reach = random_below(8), first = cw_cpuset_next(&topology->online, -1);
	uint64_t nodes = 0;

	for (int skip = random_below(cw_cpuset_count(&topology->online)); skip > 0; skip--)
		first = cw_cpuset_next(&topology->online, first);
	cw_cpuset_foreach(cpu, &topology->online)
		if (cpu == first || reach == 0 ||
		    (reach < 4 && topology->cpus[cpu].socket == topology->cpus[first].socket))
			nodes |= CW_NODE_BIT(topology->cpus[cpu].node);
	return nodes;
}

static void add_core(struct cw_topology *topology, struct cw_cpu place, int first, int stride,
		     int threads, int offline_percent)
{
	place.core = -1;
	for (int cpu = first; threads > 0; threads--, cpu += stride) {
		/* Node 0 keeps its first CPU, so that there is one. */
		if (cpu > 0 && random_below(100) < offline_percent)
			continue;
		if (place.core < 0)
			place.core = cpu;
		topology->cpus[cpu] = place;
		cw_cpuset_add(&topology->online, cpu);
	}
}

static void add_distances(struct cw_topology *topology)
{
	int variety = 1 + random_below(4);

	for (int from = 0; from < CW_MAX_NODES; from++)
		for (int to = 0; to < CW_MAX_NODES; to++)
			if (topology->nodes >> from & topology->nodes >> to & 1)
				topology->distances[from][to] =
					from == to ? 10 : 12 + 4 * random_below(variety);
	topology->has_distances = true;
}

void random_machine(struct cw_topology *topology, int most_nodes, bool nodes_may_span)
{
	int nodes = 1 + random_below(most_nodes), sockets = 1 + random_below(nodes);
	int cores = 1 + random_below(4), threads = 1 << random_below(3);
	int offline_percent = random_below(3) ? 0 : 15, cores_per_l3 = 1 + random_below(6);
	int id_step = 1 + random_below(CW_MAX_NODES / nodes);
	bool hybrid = !random_below(4), adjacent = random_below(2), interleaved = random_below(2);
	bool span = nodes_may_span && !random_below(4);

	memset(topology, 0, sizeof(*topology));
	for (int core = 0; core < nodes * cores; core++) {
		int node = core / cores,
		    socket = interleaved ? node % sockets : node * sockets / nodes;
		struct cw_cpu place = {
			.node = node * id_step,
			.socket = span ? 2 * node + core % 2 : socket * id_step,
			.l3 = core / cores_per_l3,
		};

		topology->nodes |= CW_NODE_BIT(place.node);
		add_core(topology, place, adjacent ? core * threads : core,
			 adjacent ? 1 : nodes * cores, hybrid && random_below(2) ? 1 : threads,
			 offline_percent);
	}
	add_distances(topology);
}
