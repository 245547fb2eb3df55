#include "model/owner_cpus.h"

#include <string.h>

#include "base/json.h"

/* As in CRI-O: the lowest CPU, and those of its siblings that are among `cpus`. */
static struct cw_cpuset first_core(const struct cw_topology *topology, const struct cw_cpuset *cpus)
{
	struct cw_cpuset core = { 0 };
	int first = cw_cpuset_next(cpus, -1);

	cw_cpuset_foreach(cpu, cpus)
		if (topology->cpus[cpu].core == topology->cpus[first].core)
			cw_cpuset_add(&core, cpu);
	return core;
}

struct cw_owner_cpus cw_owner_cpus_of(const struct cw_ledger *ledger,
				      const struct cw_assignment *assignment,
				      const struct cw_tuning *tuning)
{
	struct cw_owner_cpus cpus = { 0 };

	if (!assignment)
		return cpus;
	cpus.own = cw_cpuset_and(&assignment->cpus, &cw_ledger_topology(ledger)->online);
	if (cw_cpuset_is_empty(&cpus.own))
		return cpus;
	cpus.idle = cw_ledger_held(ledger, assignment);
	cpus.idle = cw_cpuset_minus(&cpus.idle, &assignment->cpus);
	if (tuning->values[CW_TUNABLE_CPU_SHARED] == CW_TUNING_ENABLE)
		cpus.mixed = cw_ledger_mixed(ledger);
	if (tuning->values[CW_TUNABLE_IRQ_LOAD_BALANCING] == CW_TUNING_HOUSEKEEPING)
		cpus.housekeeping = first_core(cw_ledger_topology(ledger), &cpus.own);
	return cpus;
}

int cw_owner_cpus_add_to_json(json_t *object, const struct cw_owner_cpus *cpus)
{
	return json_object_update_new(
		object, json_pack("{so so so so}", "cpus", cw_json_from_cpuset(&cpus->own),
				  "mixed_cpus", cw_json_from_cpuset(&cpus->mixed),
				  "housekeeping_cpus", cw_json_from_cpuset(&cpus->housekeeping),
				  "idle_cpus", cw_json_from_cpuset(&cpus->idle)));
}

struct cw_owner_cpus cw_owner_cpus_from_json(const json_t *object)
{
	struct cw_owner_cpus cpus = { 0 };

	(void)cw_json_to_cpuset(cw_json_at(object, "cpus"), &cpus.own);
	(void)cw_json_to_cpuset(cw_json_at(object, "mixed_cpus"), &cpus.mixed);
	(void)cw_json_to_cpuset(cw_json_at(object, "housekeeping_cpus"), &cpus.housekeeping);
	(void)cw_json_to_cpuset(cw_json_at(object, "idle_cpus"), &cpus.idle);
	return cpus;
}

void cw_owner_cpus_variables(const struct cw_owner_cpus *cpus,
			     struct cw_variable variables[CW_VARIABLE_COUNT])
{
	const struct cw_variable all[CW_VARIABLE_COUNT] = {
		{ "CPUWARDEN_CPUS", cpus->own },
		{ "CPUWARDEN_MIXED_CPUS", cpus->mixed },
		{ "CPUWARDEN_HOUSEKEEPING_CPUS", cpus->housekeeping },
		/* CRI-O's, for images that were made for OpenShift. */
		{ "OPENSHIFT_ISOLATED_CPUS",
		  cw_cpuset_is_empty(&cpus->mixed) ? cpus->mixed : cpus->own },
		{ "OPENSHIFT_SHARED_CPUS", cpus->mixed },
		{ "OPENSHIFT_HOUSEKEEPING_CPUS", cpus->housekeeping },
	};

	memcpy(variables, all, sizeof(all));
}
