#include "daemon/claimed_cpus.h"

static void add_cpus(const struct cw_claims_entry *entry, const struct cw_ledger *ledger,
		     struct cw_cpuset *cpus)
{
	const struct cw_assignment *assignment =
		cw_ledger_find(ledger, entry->part.owner.pod_uid, entry->part.owner.name);

	if (assignment)
		*cpus = cw_cpuset_or(cpus, &assignment->cpus);
}

struct cw_cpuset cw_claims_prepared_cpus(const struct cw_claims *claims,
					 const struct cw_ledger *ledger)
{
	struct cw_cpuset cpus = { 0 };

	cw_claims_foreach(entry, claims)
		if (!entry->is_unprepared)
			add_cpus(entry, ledger, &cpus);
	return cpus;
}

struct cw_cpuset cw_claims_lower_class_cpus(const struct cw_claims *claims,
					    const struct cw_ledger *ledger)
{
	struct cw_cpuset cpus = { 0 };

	cw_claims_foreach(entry, claims)
		if (!entry->part.is_guaranteed)
			add_cpus(entry, ledger, &cpus);
	return cpus;
}

struct cw_cpuset cw_claim_part_cpus(const struct cw_claim_part *part,
				    const struct cw_ledger *ledger)
{
	const struct cw_assignment *assignment =
		cw_ledger_find(ledger, part->owner.pod_uid, part->owner.name);
	const struct cw_cpuset node =
		cw_topology_cpus_of_node(cw_ledger_topology(ledger), part->node);

	return assignment ? cw_cpuset_and(&assignment->cpus, &node) : (struct cw_cpuset){ 0 };
}
