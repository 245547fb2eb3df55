/* Warns where kubelet's choice of CPUs, which a plan reproduces, breaks an option's promise. */
#include "cli/plan/plan.h"

/* The CPUs on the cores of `cpus` that are not themselves among them. */
static struct cw_cpuset siblings_of(const struct cw_topology *topology,
				    const struct cw_cpuset *cpus)
{
	struct cw_cpuset cores = { 0 }, siblings = { 0 };

	cw_cpuset_foreach(cpu, cpus)
		cw_cpuset_add(&cores, topology->cpus[cpu].core);
	cw_cpuset_foreach(cpu, &topology->online)
		if (cw_cpuset_has(&cores, topology->cpus[cpu].core) && !cw_cpuset_has(cpus, cpu))
			cw_cpuset_add(&siblings, cpu);
	return siblings;
}

static void note_split_cores(struct cw_plan *plan, const char *pod, const char *container,
			     const struct cw_cpuset *cpus)
{
	const struct cw_topology *topology = cw_ledger_topology(plan->ledger);
	struct cw_cpuset reserved = cw_ledger_reserved(plan->ledger);
	struct cw_cpuset others = siblings_of(topology, cpus);
	struct cw_cpuset whole = siblings_of(topology, &reserved);

	if (cw_cpuset_is_empty(&others))
		return;
	if (cw_cpuset_is_empty(&whole)) {
		cw_plan_note(plan,
			     "%s: container %s shares cores with CPUs %s despite full-pcpus-only, "
			     "as under kubelet; the option needs cores of one size, all online",
			     pod, container, CW_CPULIST(&others));
		return;
	}
	whole = cw_cpuset_or(&whole, &reserved);
	cw_plan_note(plan,
		     "%s: container %s shares cores with CPUs %s despite full-pcpus-only, as under "
		     "kubelet; reserve whole cores, such as --reserved-cpus %s",
		     pod, container, CW_CPULIST(&others), CW_CPULIST(&whole));
}

static struct cw_cpuset cache_of(const struct cw_topology *topology, const struct cw_cpuset *cpus,
				 int member)
{
	struct cw_cpuset cache = { 0 };

	cw_cpuset_foreach(cpu, cpus)
		if (topology->cpus[cpu].l3 == topology->cpus[member].l3)
			cw_cpuset_add(&cache, cpu);
	return cache;
}

/* The fewest L3 caches that together hold `count` of `cpus`. */
static int fewest_caches(const struct cw_topology *topology, struct cw_cpuset cpus, int count)
{
	int caches = 0;

	for (; count > 0; caches++) {
		struct cw_cpuset left = cpus, fullest = { 0 };

		while (!cw_cpuset_is_empty(&left)) {
			struct cw_cpuset cache =
				cache_of(topology, &left, cw_cpuset_next(&left, -1));

			if (cw_cpuset_count(&cache) > cw_cpuset_count(&fullest))
				fullest = cache;
			left = cw_cpuset_minus(&left, &cache);
		}
		cpus = cw_cpuset_minus(&cpus, &fullest);
		count -= cw_cpuset_count(&fullest);
	}
	return caches;
}

/* The CPUs that a container could have had: its own, and those still free on its NUMA nodes. */
static struct cw_cpuset choice_of(const struct cw_ledger *ledger, const struct cw_cpuset *cpus)
{
	const struct cw_topology *topology = cw_ledger_topology(ledger);
	struct cw_cpuset available = cw_ledger_available(ledger), choice = *cpus;
	uint64_t nodes = 0;

	cw_cpuset_foreach(cpu, cpus)
		nodes |= CW_NODE_BIT(topology->cpus[cpu].node);
	cw_cpuset_foreach(cpu, &available)
		if (nodes & CW_NODE_BIT(topology->cpus[cpu].node))
			cw_cpuset_add(&choice, cpu);
	return choice;
}

static void note_split_caches(struct cw_plan *plan, const char *pod, const char *container,
			      const struct cw_cpuset *cpus)
{
	const struct cw_topology *topology = cw_ledger_topology(plan->ledger);
	int count = cw_cpuset_count(cpus), used = fewest_caches(topology, *cpus, count);
	int needed = fewest_caches(topology, choice_of(plan->ledger, cpus), count);

	if (needed < used)
		cw_plan_note(
			plan,
			"%s: container %s is spread over %d L3 caches where %d would do, as "
			"under kubelet, which passes over a cache that has a partly used core; "
			"reserve whole cores, and use full-pcpus-only",
			pod, container, used, needed);
}

void cw_plan_note_choice(struct cw_plan *plan, const char *pod, const char *container,
			 const struct cw_cpuset *cpus)
{
	const struct cw_policy_config *config = cw_ledger_config(plan->ledger);

	if (config->full_pcpus_only)
		note_split_cores(plan, pod, container, cpus);
	if (config->prefer_align_cpus_by_uncorecache)
		note_split_caches(plan, pod, container, cpus);
}
