/*
 * Times cw_ledger_admit() on machines with many NUMA nodes. Pods of all sizes come and go, and a
 * random few CPUs of each node are reserved, so that free counts are uneven. Refusals count too.
 * Each line of output has the options, the machine, and the median and worst microseconds.
 */
#include <time.h>

#include "kernel/hwloc.h"
#include "policy/ledger.h"

#define ROUNDS 40
#define PODS_PER_ROUND 25
#define SAMPLES (ROUNDS * PODS_PER_ROUND)

struct scenario {
	const char *name;
	struct cw_policy_config config;
	bool with_devices;
	bool irregular_distances;
};

static const struct machine {
	const char *name;
	const char *description;
} machines[] = {
	{ "256 CPUs, 8 nodes", "pack:2 numa:4 l3:4 core:4 pu:2" },
	{ "512 CPUs, 16 nodes", "pack:4 numa:4 l3:2 core:8 pu:2" },
	{ "640 CPUs, 20 nodes", "pack:2 numa:10 l3:2 core:8 pu:2" },
	{ "1024 CPUs, 64 nodes", "pack:16 numa:4 l3:1 core:8 pu:2" },
};

#define BEST_EFFORT .topology_policy = CW_TOPOLOGY_BEST_EFFORT
#define CLOSEST BEST_EFFORT, .prefer_closest_numa_nodes = true

static const struct scenario scenarios[] = {
	{ .name = "packed" },
	{ "full-pcpus-only", .config = { .full_pcpus_only = true } },
	{ "across cores", .config = { .distribute_cpus_across_cores = true } },
	{ "across NUMA", .config = { .distribute_cpus_across_numa = true } },
	{ "uncore cache", .config = { .prefer_align_cpus_by_uncorecache = true } },
	{ "single-numa-node", .config = { .topology_policy = CW_TOPOLOGY_SINGLE_NUMA_NODE } },
	{ "restricted", .config = { .topology_policy = CW_TOPOLOGY_RESTRICTED } },
	{ "best-effort", .config = { BEST_EFFORT } },
	{ "align-by-socket", .config = { BEST_EFFORT, .align_by_socket = true } },
	{ "devices", .config = { BEST_EFFORT }, .with_devices = true },
	{ "closest", .config = { CLOSEST } },
	{ "closest, irregular", .config = { CLOSEST }, .irregular_distances = true },
	{ "closest, socket, NUMA",
	  .config = { CLOSEST, .align_by_socket = true, .distribute_cpus_across_numa = true } },
	{ "closest, devices", .config = { CLOSEST }, .with_devices = true },
};

/* Every run sees the same pods. */
static int random_below(int limit)
{
	static unsigned short state[3];

	return (int)(nrand48(state) % limit);
}

/* CPU time, so that other work on the machine does not show as a worst case. */
static double microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void set_distances(struct cw_topology *topology, bool irregular)
{
	int socket_of[CW_MAX_NODES] = { 0 };

	cw_cpuset_foreach(cpu, &topology->online)
		socket_of[topology->cpus[cpu].node] = topology->cpus[cpu].socket;
	for (int a = 0; a < CW_MAX_NODES; a++) {
		for (int b = 0; b < a; b++) {
			int regular = socket_of[a] == socket_of[b] ? 12 : 32;

			topology->distances[a][b] = irregular ? 11 + random_below(30) : regular;
			topology->distances[b][a] = topology->distances[a][b];
		}
		topology->distances[a][a] = 10;
	}
	topology->has_distances = true;
}

/* Mostly small, as real pods are; one in four asks for up to three quarters of the machine. */
static double time_admission(struct cw_ledger *ledger, const char *uid, bool with_devices)
{
	const struct cw_topology *topology = cw_ledger_topology(ledger);
	int cpus = cw_cpuset_count(&topology->online),
	    nodes = __builtin_popcountll(topology->nodes);
	int cores = 1 + random_below(random_below(4) ? 8 : cpus * 3 / 8);
	uint64_t devices[4];
	struct cw_container_spec container = {
		.name = "main",
		.cpu_milli = cores * 2000,
		.device_nodes = devices,
		.device_count = with_devices ? 1 + random_below(CW_ARRAY_SIZE(devices)) : 0,
	};
	struct cw_pod_spec pod = { uid, CW_QOS_GUARANTEED, false, &container,
				   .container_count = 1 };
	struct cw_refusal refusal;
	double start;

	for (size_t i = 0; i < container.device_count; i++)
		devices[i] = CW_NODE_BIT(random_below(nodes));
	start = microseconds();
	(void)cw_ledger_admit(ledger, &pod, &refusal);
	return microseconds() - start;
}

static int run_round(struct cw_topology *topology, const struct scenario *scenario, double *times,
		     struct cw_error *error)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
	struct cw_policy_config config = scenario->config;
	int cpus = cw_cpuset_count(&topology->online), r;

	config.cpu_policy = CW_CPU_POLICY_STATIC;
	config.max_allowable_numa_nodes = CW_MAX_NODES;
	for (int i = random_below(cpus / 8); i >= 0; i--)
		cw_cpuset_add(&config.reserved_cpus, random_below(cpus));
	set_distances(topology, scenario->irregular_distances);
	r = cw_ledger_new(topology, &config, &ledger, error);
	if (r < 0)
		return r;

	for (int i = 0; i < PODS_PER_ROUND; i++) {
		const char uid[] = { (char)('a' + random_below(8)), '\0' };

		cw_ledger_release_pod(ledger, uid);
		times[i] = time_admission(ledger, uid, scenario->with_devices);
	}
	return 0;
}

static int compare_times(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

static int print_cell(const struct machine *machine, const struct scenario *scenario,
		      struct cw_error *error)
{
	CW_AUTO_FREE struct cw_topology *topology = NULL;
	int r = cw_hwloc_load(machine->description, &topology, error);
	double times[SAMPLES];

	for (int round = 0; round < ROUNDS && r == 0; round++)
		r = run_round(topology, scenario, &times[round * PODS_PER_ROUND], error);
	if (r < 0)
		return r;
	qsort(times, CW_ARRAY_SIZE(times), sizeof(times[0]), compare_times);
	printf("%s\t%s\t%.1f\t%.1f\n", scenario->name, machine->name, times[SAMPLES / 2],
	       times[SAMPLES - 1]);
	return 0;
}

int main(void)
{
	struct cw_error error;

	for (size_t s = 0; s < CW_ARRAY_SIZE(scenarios); s++) {
		for (size_t m = 0; m < CW_ARRAY_SIZE(machines); m++) {
			if (print_cell(&machines[m], &scenarios[s], &error) < 0) {
				fprintf(stderr, "policy: %s\n", error.message);
				return EXIT_FAILURE;
			}
		}
	}
	return EXIT_SUCCESS;
}
