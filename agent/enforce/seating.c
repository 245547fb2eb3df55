#include "enforce/seating.h"

static int count_on_core(const struct cw_cores *cores, const struct cw_cpuset *cpus, int cpu)
{
	int count = 0;

	cw_cpuset_foreach(other, cpus)
		count += cores->of[other] == cores->of[cpu];
	return count;
}

/*
 * Prefers a core to itself, because two busy threads on one core slow each other. But vCPUs that
 * are SMT siblings in the guest should be siblings on the host too.
 */
static int merit(const struct cw_seating *seating, int cpu)
{
	const struct cw_cores *cores = seating->cores;
	int rivals = count_on_core(cores, &seating->taken, cpu);

	if (!seating->needs_sibling)
		return -rivals;
	if (seating->sibling_cpu >= 0 && cores->of[seating->sibling_cpu] == cores->of[cpu])
		return CW_MAX_CPUS;
	return count_on_core(cores, &seating->free, cpu) - rivals;
}

/* Ties go to the highest CPU, since the lowest may be the one that still gets interrupts. */
int cw_seating_choose(const struct cw_seating *seating)
{
	int best = -1, best_merit = 0;

	cw_cpuset_foreach(cpu, &seating->free) {
		int its = merit(seating, cpu);

		if (best < 0 || its >= best_merit) {
			best = cpu;
			best_merit = its;
		}
	}
	return best;
}
