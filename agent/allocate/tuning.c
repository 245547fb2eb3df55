#include "allocate/tuning.h"

#include <string.h>
#include <zlib.h>

#include "allocate/assignments.h"
#include "allocate/bindings.h"
#include "allocate/transaction.h"
#include "base/json.h"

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
	if (cw_uses_shared_cpus(info, &info->demand.tuning))
		return "it takes a partition, and a machine whose emulator shares can be none";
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

static const char *why_not_placed(const struct cw_allocator *allocator,
				  const struct cw_container_info *info, struct cw_error *text)
{
	bool has_mixed = info->is_vm || (info->demand.tuning.values[CW_TUNABLE_CPU_SHARED] &&
					 !why_not_mixed(allocator));
	struct cw_cpuset named = info->demand.cpuset, mixed = cw_ledger_mixed(allocator->ledger);
	struct cw_thread_rules rules;

	cw_thread_rules_parse(info->demand.tuning.threads, &rules);
	if (has_mixed && !cw_cpuset_is_empty(&named))
		named = cw_cpuset_or(&named, &mixed);
	cw_thread_rules_foreach(rule, &rules) {
		if (rule->priority > allocator->machine.max_thread_priority)
			cw_error_format(text,
					"asks for the priority %d, and the agent's "
					"--max-thread-priority is %d",
					rule->priority, allocator->machine.max_thread_priority);
		else if (rule->where == CW_WHERE_MIXED && !has_mixed)
			cw_error_format(
				text,
				"says mixed, which takes cpu-shared and the agent's --mixed-cpus");
		else if (!cw_cpuset_is_empty(&named) && !cw_cpuset_is_subset(&rule->cpus, &named))
			cw_error_format(text, "names CPUs %.200s, and its cpuset is %.200s",
					CW_CPULIST(&rule->cpus), CW_CPULIST(&named));
		else
			continue;
		cw_error_format(text, "the rule for '%s' %s", rule->pattern, text->message);
		return text->message;
	}
	return NULL;
}

static bool is_managers(const struct cw_container_info *info, enum cw_tunable tunable)
{
	return info->managers_tuning.values[tunable];
}

const char *cw_why_not_tuned(const struct cw_allocator *allocator,
			     const struct cw_container_info *info, enum cw_tunable tunable,
			     struct cw_error *buffer)
{
	int value = info->demand.tuning.values[tunable];

	/* If binding is only the agent's default, a lack of room is the one thing to report. */
	if (!value && tunable == CW_TUNABLE_MEMS)
		return cw_binding_lacks_room(allocator, info) ? cw_why_not_bound(allocator, info)
							      : NULL;
	if (!value || is_managers(info, tunable))
		return NULL;
	if (info->may_not_tune)
		return "its namespace is not among --tuning-namespaces";
	if (value == CW_TUNING_MALFORMED)
		return tunable == CW_TUNABLE_THREAD ? info->demand.tuning.threads
						    : "its annotation has an unknown value";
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
	case CW_TUNABLE_MEMS:
		return cw_wants_binding(allocator, info) ? cw_why_not_bound(allocator, info) : NULL;
	case CW_TUNABLE_THREAD:
		return why_not_placed(allocator, info, buffer);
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
	struct cw_error buffer;

	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++)
		if (is_managers(info, tunable) ||
		    cw_why_not_tuned(allocator, info, tunable, &buffer))
			tuning.values[tunable] = CW_TUNING_DEFAULT;
	if (!tuning.values[CW_TUNABLE_MEMS] && cw_bound_nodes(allocator, info))
		tuning.values[CW_TUNABLE_MEMS] = CW_TUNING_ENABLE;
	return tuning;
}

struct cw_owner_cpus cw_cpus_of_owner(const struct cw_allocator *allocator,
				      const struct cw_container_info *info)
{
	struct cw_tuning tuning = cw_tuning_in_force(allocator, info);
	struct cw_owner_cpus cpus =
		cw_owner_cpus_of(allocator->ledger, cw_assignment_of(allocator, info), &tuning);

	cpus.own = cw_cpuset_and(&cpus.own, &allocator->online);
	cpus.nodes = cw_cpuset_is_empty(&cpus.own) ? 0 : cw_bound_nodes(allocator, info);
	return cpus;
}

static enum cw_partition partition_of(const struct cw_allocator *allocator,
				      const struct cw_container_info *info,
				      const struct cw_tuning *tuning, const struct cw_cpuset *owned)
{
	const struct cw_machine *machine = &allocator->machine;

	if (tuning->values[CW_TUNABLE_CPU_LOAD_BALANCING])
		return CW_PARTITION_ISOLATED;
	if (!machine->shields_with_partitions || tuning->values[CW_TUNABLE_CPU_SHARED] ||
	    cw_uses_shared_cpus(info, tuning))
		return CW_PARTITION_NONE;
	/* CRI-O makes the partition itself. */
	if (info->managers_tuning.values[CW_TUNABLE_CPU_LOAD_BALANCING] == CW_TUNING_DISABLE)
		return CW_PARTITION_NONE;
	/* The kernel accepts a CPU of isolcpus= only in an isolated partition. */
	return cw_cpuset_overlaps(owned, &machine->unbalanced) ? CW_PARTITION_ISOLATED
							       : CW_PARTITION_ROOT;
}

void cw_tune_target(const struct cw_allocator *allocator, const struct cw_container_info *info,
		    struct cw_target *target)
{
	struct cw_tuning tuning = cw_tuning_in_force(allocator, info);

	target->uses_mixed = tuning.values[CW_TUNABLE_CPU_SHARED];
	target->uses_shared = target->may_have_fewer = cw_uses_shared_cpus(info, &tuning);
	/* The mixed and the shared CPUs may include reserved ones. */
	target->tasks_may_ask_for_reserved |= target->uses_mixed || target->uses_shared;
	target->partition = partition_of(allocator, info, &tuning, &target->owned);
	target->spreads_threads =
		target->partition == CW_PARTITION_ISOLATED ||
		info->managers_tuning.values[CW_TUNABLE_CPU_LOAD_BALANCING] == CW_TUNING_DISABLE ||
		cw_cpuset_overlaps(&target->owned, &allocator->machine.unbalanced);
	target->mems = cw_bound_nodes(allocator, info);
	/* A new container's nodes may have been set by the agent, through NRI. */
	target->manager_has_mems = target->mems && (info->manager_is_told || info->is_new);
	if (!tuning.values[CW_TUNABLE_THREAD])
		return;
	target->thread_rules = info->demand.tuning.threads;
	target->thread_rules_sum =
		(uint32_t)crc32(0, (const Bytef *)tuning.threads, (uInt)strlen(tuning.threads))
			?: 1;
	target->vcpus_per_core = info->vcpus_per_core;
}

static int refuse(enum cw_tunable tunable, const char *why, struct cw_error *error)
{
	return cw_fail(error, -EOPNOTSUPP, "%s cannot be done: %s", cw_tunables[tunable].name, why);
}

void cw_report_tuning_refusals(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	const struct cw_container_info *info = &entry->allocation.info;

	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++) {
		struct cw_error text;
		const char *why = cw_why_not_tuned(allocator, info, tunable, &text);

		if (CW_TAKE(entry->tuning_refused[tunable], why != NULL) || !why)
			continue;
		(void)refuse(tunable, why, &text);
		(void)cw_transaction_report(allocator, CW_KIND_TUNING_REFUSAL, &info->identity,
					    text.message);
	}
}

void cw_warn_of_tuning(const struct cw_allocator *allocator, const struct cw_batch_item *item)
{
	for (enum cw_tunable tunable = 0;
	     item->action == CW_ACTION_HOLD && tunable < CW_TUNABLE_COUNT; tunable++) {
		struct cw_error text;
		const char *why = cw_why_not_tuned(allocator, item->container, tunable, &text);

		if (!why)
			continue;
		(void)refuse(tunable, why, &text);
		cw_error_format(&text, "%.200s: %s", CW_SHORT_NAME(&item->container->identity),
				text.message);
		(void)json_array_append_new(item->warnings, cw_json_from_text(text.message));
	}
}

int cw_allocator_check_tuning(const struct cw_allocator *allocator,
			      const struct cw_container_info *info, struct cw_error *error)
{
	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++) {
		const char *why = cw_why_not_tuned(allocator, info, tunable, error);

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
