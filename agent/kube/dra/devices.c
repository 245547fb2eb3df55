#include "kube/dra/devices.h"

#include <sys/param.h>

#include "kube/dra/names.h"

/* Uses the API server's canonical form, so that the stored value compares equal. */
static json_t *quantity(int count)
{
	return count % 1000 ? json_sprintf("%d", count) : json_sprintf("%dk", count / 1000);
}

/* The most threads that a core has. */
static int core_size(const struct cw_topology *topology)
{
	uint16_t threads[CW_MAX_CPUS] = { 0 };
	int most = 1;

	cw_cpuset_foreach(cpu, &topology->online) {
		int count = ++threads[topology->cpus[cpu].core];

		most = MAX(most, count);
	}
	return most;
}

/* Those of `cpus` that make up whole cores of that size. */
static struct cw_cpuset whole_cores(const struct cw_topology *topology, struct cw_cpuset cpus,
				    int size)
{
	uint16_t threads[CW_MAX_CPUS] = { 0 };

	cw_cpuset_foreach(cpu, &cpus)
		threads[topology->cpus[cpu].core]++;
	cw_cpuset_foreach(cpu, &cpus)
		if (threads[topology->cpus[cpu].core] < size)
			cw_cpuset_remove(&cpus, cpu);
	return cpus;
}

/*
 * Without a requestPolicy, 500m would be granted, and a request with no amount would take every
 * CPU.
 */
static json_t *capacity_of(int count, int step)
{
	/* The API server refuses a step if min + step exceeds the capacity. */
	json_t *range = json_pack("{so so*}", "min", quantity(step), "step",
				  count >= 2 * step ? quantity(step) : NULL);

	return json_pack("{s{so s{so so}}}", CW_DRA_CAPACITY, "value", quantity(count),
			 "requestPolicy", "default", quantity(step), "validRange", range);
}

static json_t *attributes_of(const struct cw_topology *topology, int node, int count)
{
	struct cw_cpuset cpus = cw_topology_cpus_of_node(topology, node);
	int id = cw_topology_node_id(topology, node);

	return json_pack("{s{si} s{si} s{si} s{si} s{si} s{sb}}", "resource.kubernetes.io/numaNode",
			 "int", id, "dra.cpu/numaNodeID", "int", id, "dra.net/numaNode", "int", id,
			 "dra.cpu/socketID", "int",
			 topology->cpus[cw_cpuset_next(&cpus, -1)].socket, "dra.cpu/numCPUs", "int",
			 count, "dra.cpu/smtEnabled", "bool", core_size(topology) > 1);
}

struct cw_dra_offer cw_dra_offer(const struct cw_ledger *ledger, const struct cw_cpuset *claimed)
{
	const struct cw_topology *topology = cw_ledger_topology(ledger);
	struct cw_dra_offer offer = { .step = cw_ledger_config(ledger)->full_pcpus_only
						      ? core_size(topology)
						      : 1 };
	struct cw_cpuset offered = whole_cores(topology, cw_ledger_available(ledger), offer.step);

	offered = cw_cpuset_or(&offered, claimed);
	cw_cpuset_foreach(cpu, &offered)
		offer.counts[topology->cpus[cpu].node]++;
	return offer;
}

json_t *cw_dra_devices(const struct cw_ledger *ledger, const struct cw_cpuset *claimed)
{
	const struct cw_topology *topology = cw_ledger_topology(ledger);
	const struct cw_dra_offer offer = cw_dra_offer(ledger, claimed);
	json_auto_t *devices = json_array();

	for (int node = 0; node < CW_MAX_NODES; node++) {
		json_t *device;

		if (offer.counts[node] < offer.step)
			continue;
		device = json_pack("{so sb so so}", "name",
				   json_sprintf(CW_DRA_DEVICE_PREFIX "%03d", node),
				   "allowMultipleAllocations", true, "attributes",
				   attributes_of(topology, node, offer.counts[node]), "capacity",
				   capacity_of(offer.counts[node], offer.step));
		if (json_array_append_new(devices, device) < 0)
			return NULL;
	}
	return CW_TAKE_PTR(devices);
}
