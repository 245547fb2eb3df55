/* What must hold after any sequence of admissions, resizes and releases, on any machine. */
#include <glob.h>
#include <string.h>

#include "kernel/hwloc.h"
#include "support/random_machine.h"
#include "support/scenario.h"

#define PODS 6
#define CONTAINERS 4
#define STEPS 40
/* From this seed on there are mixed CPUs and idle siblings too. */
#define FIRST_TUNED_SEED 800

struct pod {
	char uid[2];
	struct cw_container_spec containers[CONTAINERS];
	size_t count;
	uint64_t device;
};

struct run {
	const char *machine;
	unsigned int seed;
	struct cw_ledger *ledger;
	struct pod pods[PODS]; /* as last admitted or resized */
	struct cw_assignment before[PODS * CONTAINERS];
	size_t count_before;
};

#define check(run, condition)                                                                      \
	do {                                                                                       \
		if (!(condition))                                                                  \
			fail_msg("%s, seed %u: %s", (run)->machine, (run)->seed, #condition);      \
	} while (0)

static struct cw_policy_config random_config(const struct cw_topology *topology)
{
	struct cw_policy_config config = { .cpu_policy = CW_CPU_POLICY_STATIC };

	config.full_pcpus_only = !random_below(4);
	config.distribute_cpus_across_numa = !random_below(3);
	config.distribute_cpus_across_cores = !random_below(4);
	config.align_by_socket = !random_below(3);
	config.prefer_align_cpus_by_uncorecache = !random_below(3);
	config.strict_cpu_reservation = random_below(2);
	config.reserved_cpus = random_cpus(&topology->online, 10 * random_below(2));
	config.reserved_milli = 1 + random_below(3000);
	config.topology_policy = random_below(4);
	config.topology_scope = random_below(2);
	config.prefer_closest_numa_nodes = random_below(2);
	config.max_allowable_numa_nodes = CW_MAX_NODES;
	return config;
}

static int64_t random_request(const struct run *run)
{
	int cpus = cw_cpuset_count(&cw_ledger_topology(run->ledger)->online);

	return random_below(8) ? 1000 * (1 + random_below(random_below(4) ? 4 : cpus / 2)) : 500;
}

static struct cw_pod_spec spec_of(const struct pod *pod)
{
	return (struct cw_pod_spec){ pod->uid, CW_QOS_GUARANTEED, false, pod->containers,
				     .container_count = pod->count };
}

static int admit(struct run *run, struct pod *pod)
{
	static const char *const names[CONTAINERS] = { "0", "1", "2", "3" };
	size_t count = 1 + random_below(CONTAINERS), first_app = random_below((int)count);
	struct cw_pod_spec spec = spec_of(pod);
	struct cw_refusal refusal;
	int r;

	pod->device = random_device(cw_ledger_topology(run->ledger));
	for (size_t i = 0; i < count; i++) {
		struct cw_container_spec *container = &pod->containers[i];

		*container = (struct cw_container_spec){ names[i], .device_nodes = &pod->device };
		if (i < first_app)
			container->kind =
				random_below(3) ? CW_CONTAINER_INIT : CW_CONTAINER_SIDECAR;
		container->cpu_milli = random_request(run);
		container->device_count = !random_below(5);
		container->idles_siblings = run->seed >= FIRST_TUNED_SEED && !random_below(3);
	}
	spec.container_count = count;
	r = cw_ledger_admit(run->ledger, &spec, &refusal);
	pod->count = r == 0 ? count : 0;
	return r;
}

static int resize(struct run *run, struct pod *pod)
{
	struct pod resized = *pod;
	struct cw_pod_spec spec = spec_of(&resized);
	struct cw_refusal refusal;
	int r;

	for (size_t i = 0; i < pod->count; i++)
		if (pod->containers[i].kind != CW_CONTAINER_INIT && random_below(2))
			resized.containers[i].cpu_milli = random_request(run);
	r = cw_ledger_resize(run->ledger, &spec, &refusal);
	if (r == 0)
		*pod = resized;
	check(run, r == 0 || refusal.reason == CW_REFUSAL_INFEASIBLE);
	return r;
}

static int take_step(struct run *run)
{
	struct pod *pod = &run->pods[random_below(PODS)];
	int choice = random_below(6);

	if (pod->count == 0)
		return admit(run, pod);
	if (choice < 3)
		return resize(run, pod);
	if (choice == 3) {
		cw_ledger_release_init(run->ledger, pod->uid);
		return 0;
	}
	cw_ledger_release_pod(run->ledger, pod->uid);
	pod->count = 0;
	return 0;
}

/* With idle siblings, each of its CPUs is on another core, all of which it holds. */
static void check_cores(const struct run *run, const struct cw_assignment *entry,
			const struct cw_cpuset *held)
{
	const struct cw_topology *topology = cw_ledger_topology(run->ledger);
	struct cw_cpuset cores = { 0 };

	if (!entry->idles_siblings)
		return;
	cw_cpuset_foreach(cpu, &entry->cpus)
		cw_cpuset_add(&cores, topology->cpus[cpu].core);
	check(run, cw_cpuset_count(&cores) == cw_cpuset_count(&entry->cpus));
	cw_cpuset_foreach(cpu, &topology->online)
		check(run,
		      cw_cpuset_has(held, cpu) == cw_cpuset_has(&cores, topology->cpus[cpu].core));
}

static void check_ownership(const struct run *run)
{
	struct cw_cpuset reserved = cw_ledger_reserved(run->ledger);
	struct cw_cpuset shared = cw_ledger_shared(run->ledger);
	struct cw_cpuset common = cw_cpuset_or(&shared, &reserved), all = common;
	size_t count;
	const struct cw_assignment *entries = cw_ledger_assignments(run->ledger, &count);

	if (cw_ledger_config(run->ledger)->strict_cpu_reservation)
		check(run, !cw_cpuset_overlaps(&shared, &reserved));
	else
		check(run, cw_cpuset_is_subset(&reserved, &shared));

	for (const struct cw_assignment *a = entries; a < entries + count; a++) {
		struct cw_cpuset held = cw_ledger_held(run->ledger, a);

		check(run, !cw_cpuset_overlaps(&held, &common));
		check(run, !cw_cpuset_overlaps(&held, &cw_ledger_config(run->ledger)->mixed_cpus));
		check_cores(run, a, &held);
		check(run, cw_cpuset_is_subset(&a->promised, &a->cpus));
		for (const struct cw_assignment *b = entries; b < a; b++) {
			bool reused =
				strcmp(a->pod_uid, b->pod_uid) == 0 && b->kind == CW_CONTAINER_INIT;
			struct cw_cpuset its = cw_ledger_held(run->ledger, b);

			check(run, reused || !cw_cpuset_overlaps(&held, &its));
		}
		all = cw_cpuset_or(&all, &held);
	}
	check(run, cw_cpuset_equal(&all, &cw_ledger_topology(run->ledger)->online));
}

static void check_requests_are_met(const struct run *run, const struct pod *pod)
{
	const struct cw_policy_config *config = cw_ledger_config(run->ledger);
	struct cw_pod_spec spec = spec_of(pod);
	uint64_t nodes = 0;

	for (const struct cw_container_spec *c = pod->containers; c < pod->containers + pod->count;
	     c++) {
		const struct cw_assignment *entry = cw_ledger_find(run->ledger, pod->uid, c->name);

		if (!entry) {
			check(run, c->kind == CW_CONTAINER_INIT || cw_pod_demand(&spec, c) == 0);
			continue;
		}
		check(run, cw_cpuset_count(&entry->cpus) == cw_pod_demand(&spec, c));
		if (config->topology_policy != CW_TOPOLOGY_SINGLE_NUMA_NODE)
			continue;
		if (config->topology_scope == CW_SCOPE_CONTAINER)
			nodes = 0;
		cw_cpuset_foreach(cpu, &entry->cpus)
			nodes |= CW_NODE_BIT(cw_ledger_topology(run->ledger)->cpus[cpu].node);
		check(run, __builtin_popcountll(nodes) == 1);
		check(run, c->device_count == 0 || nodes & pod->device);
	}
}

/* A container only ever gains or loses CPUs, and after a refusal does neither. */
static void check_continuity(struct run *run, bool refused)
{
	size_t count;
	const struct cw_assignment *entries = cw_ledger_assignments(run->ledger, &count);

	check(run, !refused || count == run->count_before);
	for (const struct cw_assignment *old = run->before; old < run->before + run->count_before;
	     old++) {
		const struct cw_assignment *now =
			cw_ledger_find(run->ledger, old->pod_uid, old->container);

		if (!now)
			continue;
		check(run, cw_cpuset_equal(&now->promised, &old->promised));
		check(run, cw_cpuset_is_subset(&now->cpus, &old->cpus) ||
				   cw_cpuset_is_subset(&old->cpus, &now->cpus));
		check(run, !refused || cw_cpuset_equal(&now->cpus, &old->cpus));
	}
	for (run->count_before = 0; run->count_before < count; run->count_before++)
		run->before[run->count_before] = entries[run->count_before];
}

static void exercise(const struct cw_topology *topology, const char *machine, unsigned int seed)
{
	struct run run = { .machine = machine, .seed = seed };
	struct cw_error error;

	while (!run.ledger) {
		struct cw_policy_config config = random_config(topology);
		int r;

		if (seed >= FIRST_TUNED_SEED)
			config.mixed_cpus = random_cpus(&topology->online, 10);
		r = cw_ledger_new(topology, &config, &run.ledger, &error);
		check(&run, r == 0 || r == -EINVAL);
	}
	for (int i = 0; i < PODS; i++)
		run.pods[i].uid[0] = (char)('a' + i);

	for (int step = 0; step < STEPS; step++) {
		check_continuity(&run, take_step(&run) < 0);
		check_ownership(&run);
		for (int i = 0; i < PODS; i++)
			check_requests_are_met(&run, &run.pods[i]);
	}
	cw_ledger_free(&run.ledger);
}

static void hold_on_random_machines(CW_UNUSED void **state)
{
	static struct cw_topology topology;

	for (unsigned int seed = 0; seed < FIRST_TUNED_SEED + 400; seed++) {
		random_seed(seed);
		random_machine(&topology, seed % 20 ? 8 : CW_MAX_NODES, true);
		exercise(&topology, "random machine", seed);
	}
}

static void hold_on_real_machines(CW_UNUSED void **state)
{
	const char *directory = getenv("CPUWARDEN_MACHINES");
	CW_AUTO_FREE char *pattern = NULL;
	glob_t files;

	if (!directory) {
		print_message("set CPUWARDEN_MACHINES to a directory of hwloc XML files\n");
		skip();
		return;
	}
	assert_true(asprintf(&pattern, "%s/*.xml", directory) > 0);
	assert_int_equal(glob(pattern, 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		CW_AUTO_FREE struct cw_topology *topology = NULL;
		struct cw_error error;

		if (cw_hwloc_load(files.gl_pathv[i], &topology, &error) < 0)
			fail_msg("%s", error.message);
		for (unsigned int seed = 0; seed < 30; seed++) {
			random_seed(seed);
			exercise(topology, files.gl_pathv[i], seed);
		}
	}
	globfree(&files);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hold_on_random_machines),
		cmocka_unit_test(hold_on_real_machines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
