/* Seeded machines that are as irregular as real ones get: hybrid, partly offline, sparse. */
#pragma once

#include "policy/topology.h"

void random_seed(unsigned int seed);
int random_below(int limit);

/* Each member of `cpus` with a chance of `percent`. */
struct cw_cpuset random_cpus(const struct cw_cpuset *cpus, int percent);

/* A device's nodes: those of one node, one socket or the whole machine. */
uint64_t random_device(const struct cw_topology *topology);

/* Each node lies in one socket, unless `nodes_may_span`. */
void random_machine(struct cw_topology *topology, int most_nodes, bool nodes_may_span);
