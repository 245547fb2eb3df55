#include "allocate/tuning.h"

#include "allocate/assignments.h"
#include "allocate/transaction.h"

#define KUBELET_ALLOCATES "kubelet allocates on this node; that takes --allocator agent"

static const char *why_not_mixed(const struct cw_allocator *allocator)
{
	struct cw_cpuset mixed = cw_ledger_mixed(allocator->ledger);

	if (cw_allocator_follows(allocator))
		return KUBELET_ALLOCATES;
	if (cw_cpuset_is_empty(&cw_ledger_config(allocator->ledger)->mixed_cpus))
		return "the agent has no --mixed-cpus";
	return cw_cpuset_is_empty(&mixed) ? "each of the --mixed-cpus is offline or has an owner"
					  : NULL;
}

static const char *why_not_isolated(const struct cw_allocator *allocator,
				    const struct cw_container_info *info)
{
	if (info->demand.tuning.values[CW_TUNABLE_CPU_SHARED] == CW_TUNING_ENABLE &&
	    !why_not_mixed(allocator))
		return "it takes a partition, and a container with mixed CPUs can be none";
	return allocator->machine.why_no_partitions;
}

static const char *why_not_idle(const struct cw_allocator *allocator,
				const struct cw_container_info *info)
{
	const struct cw_assignment *assignment = cw_assignment_of(allocator, info);

	if (cw_allocator_follows(allocator))
		return KUBELET_ALLOCATES;
	if (cw_container_has_claim(info))
		return "the scheduler has counted the CPUs of its claim, and no siblings";
	return assignment && !assignment->idles_siblings
		       ? "it had its CPUs already, and a running owner never moves; restart it"
		       : NULL;
}

static bool is_managers(const struct cw_container_info *info, enum cw_tunable tunable)
{
	return info->managers_tuning.values[tunable];
}

const char *cw_why_not_tuned(const struct cw_allocator *allocator,
			     const struct cw_container_info *info, enum cw_tunable tunable)
{
	int value = info->demand.tuning.values[tunable];

	if (!value || is_managers(info, tunable))
		return NULL;
	if (info->may_not_tune)
		return "its namespace is not among --tuning-namespaces";
	if (value == CW_TUNING_MALFORMED)
		return "its annotation has an unknown value";
	switch (tunable) {
	case CW_TUNABLE_CPU_SHARED:
		return why_not_mixed(allocator);
	case CW_TUNABLE_CPU_LOAD_BALANCING:
		return why_not_isolated(allocator, info);
	case CW_TUNABLE_CPU_C_STATES:
		return allocator->machine.lacks_resume_latency
			       ? "this kernel has no power/pm_qos_resume_latency_us for its CPUs"
			       : NULL;
	case CW_TUNABLE_IDLE_SIBLINGS:
		return why_not_idle(allocator, info);
	case CW_TUNABLE_CPU_FREQ_GOVERNOR:
		return "cpuwarden sets no governor; set it on the node, with cpupower or TuneD";
	default:
		return NULL;
	}
}

struct cw_tuning cw_tuning_in_force(const struct cw_allocator *allocator,
				    const struct cw_container_info *info)
{
	struct cw_tuning tuning = info->demand.tuning;

	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++)
		if (is_managers(info, tunable) || cw_why_not_tuned(allocator, info, tunable))
			tuning.values[tunable] = CW_TUNING_DEFAULT;
	return tuning;
}

struct cw_owner_cpus cw_cpus_of_owner(const struct cw_allocator *allocator,
				      const struct cw_container_info *info)
{
	struct cw_tuning tuning = cw_tuning_in_force(allocator, info);
	struct cw_owner_cpus cpus =
		cw_owner_cpus_of(allocator->ledger, cw_assignment_of(allocator, info), &tuning);

	cpus.own = cw_cpuset_and(&cpus.own, &allocator->online);
	return cpus;
}

static enum cw_partition partition_of(const struct cw_allocator *allocator,
				      const struct cw_container_info *info,
				      const struct cw_tuning *tuning, const struct cw_cpuset *owned)
{
	const struct cw_machine *machine = &allocator->machine;

	if (tuning->values[CW_TUNABLE_CPU_LOAD_BALANCING])
		return CW_PARTITION_ISOLATED;
	if (!machine->shields_with_partitions || tuning->values[CW_TUNABLE_CPU_SHARED])
		return CW_PARTITION_NONE;
	/* Its manager makes one itself. */
	if (info->managers_tuning.values[CW_TUNABLE_CPU_LOAD_BALANCING] == CW_TUNING_DISABLE)
		return CW_PARTITION_NONE;
	/* The kernel takes a CPU of isolcpus= into no other kind. */
	return cw_cpuset_overlaps(owned, &machine->unbalanced) ? CW_PARTITION_ISOLATED
							       : CW_PARTITION_ROOT;
}

void cw_tune_target(const struct cw_allocator *allocator, const struct cw_container_info *info,
		    struct cw_target *target)
{
	struct cw_tuning tuning = cw_tuning_in_force(allocator, info);

	target->uses_mixed = tuning.values[CW_TUNABLE_CPU_SHARED];
	/* Its mixed CPUs may be reserved ones. */
	target->tasks_may_ask_for_reserved |= target->uses_mixed;
	target->partition = partition_of(allocator, info, &tuning, &target->owned);
}

static int refuse(enum cw_tunable tunable, const char *why, struct cw_error *error)
{
	return cw_fail(error, -EOPNOTSUPP, "%s cannot be done: %s", cw_tunables[tunable].name, why);
}

void cw_report_tuning_refusals(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	const struct cw_container_info *info = &entry->allocation.info;

	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++) {
		const char *why = cw_why_not_tuned(allocator, info, tunable);
		struct cw_error text;

		if (CW_TAKE(entry->tuning_refused[tunable], why != NULL) || !why)
			continue;
		(void)refuse(tunable, why, &text);
		(void)cw_transaction_report(allocator, CW_KIND_TUNING_REFUSAL, &info->identity,
					    text.message);
	}
}

int cw_allocator_check_tuning(const struct cw_allocator *allocator, const struct cw_tuning *tuning,
			      struct cw_error *error)
{
	const struct cw_container_info info = { .demand.tuning = *tuning };

	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++) {
		const char *why = cw_why_not_tuned(allocator, &info, tunable);

		if (why)
			return refuse(tunable, why, error);
	}
	return 0;
}

static void add_needs(const struct cw_allocator *allocator, const struct cw_container_info *info,
		      struct cw_owners_needs *needs)
{
	struct cw_tuning tuning = cw_tuning_in_force(allocator, info);
	int irqs = tuning.values[CW_TUNABLE_IRQ_LOAD_BALANCING];
	/* The interrupt shield is to spare the housekeeping CPUs that a manager has chosen, too. */
	struct cw_owner_cpus cpus = cw_owner_cpus_of(
		allocator->ledger, cw_assignment_of(allocator, info),
		is_managers(info, CW_TUNABLE_IRQ_LOAD_BALANCING) ? &info->demand.tuning : &tuning);

	needs->housekeeping = cw_cpuset_or(&needs->housekeeping, &cpus.housekeeping);
	needs->idle = cw_cpuset_or(&needs->idle, &cpus.idle);
	if (irqs) {
		needs->without_irqs = cw_cpuset_or(&needs->without_irqs, &cpus.own);
		needs->without_irqs = cw_cpuset_or(&needs->without_irqs, &cpus.idle);
	}
	for (enum cw_cpu_setting setting = 0; setting < CW_CPU_SETTINGS; setting++)
		cw_cpuset_foreach(cpu, &cpus.own)
			needs->plan.values[setting][cpu] =
				tuning.values[cw_cpu_setting_info(setting).tunable];
}

void cw_allocator_needs(const struct cw_allocator *allocator, struct cw_owners_needs *needs)
{
	const struct cw_allocator_entry *entry;

	*needs = (struct cw_owners_needs){ 0 };
	TAILQ_FOREACH(entry, &allocator->entries, link)
		if (cw_target_is_owner(&entry->allocation.target))
			add_needs(allocator, &entry->allocation.info, needs);
}
