#include "allocate/targets.h"

#include "allocate/bindings.h"
#include "allocate/transaction.h"
#include "allocate/tuning.h"

bool cw_allocator_is_static(const struct cw_allocator *allocator)
{
	return cw_ledger_config(allocator->ledger)->cpu_policy == CW_CPU_POLICY_STATIC;
}

int cw_cpus_asked(const struct cw_container_info *info)
{
	if (cw_container_has_claim(info))
		return info->demand.per_node.total;
	if (info->ineligible)
		return 0;
	return cw_pod_demand(&(struct cw_pod_spec){ .qos = info->qos },
			     &(struct cw_container_spec){ .cpu_milli = info->demand.cpu_milli });
}

bool cw_is_waiting(const struct cw_allocator *allocator, const struct cw_container_info *info)
{
	return cw_allocator_is_static(allocator) && !cw_allocator_follows(allocator) &&
	       cw_cpus_asked(info) > 0 && !cw_assignment_of(allocator, info) &&
	       !info->why_unmanaged;
}

int cw_missing_cpus(const struct cw_allocation *allocation)
{
	int owned = cw_cpuset_count(&allocation->target.owned);
	int missing = cw_cpus_asked(&allocation->info) - owned;

	return owned > 0 && missing > 0 ? missing : 0;
}

struct cw_pools cw_pools_of(const struct cw_allocator *allocator)
{
	struct cw_pools pools = {
		.online = allocator->online,
		.reserved = cw_ledger_reserved(allocator->ledger),
		.shared = allocator->online,
	};

	if (cw_allocator_follows(allocator)) {
		pools.shared = allocator->kubelet.shared;
		for (size_t i = 0; i < allocator->kubelet.count; i++)
			pools.reserved = cw_cpuset_minus(&pools.reserved,
							 &allocator->kubelet.assignments[i].cpus);
	} else if (cw_allocator_is_static(allocator)) {
		pools.shared = cw_ledger_shared(allocator->ledger);
		pools.isolated = cw_ledger_isolated(allocator->ledger);
		pools.mixed = cw_ledger_mixed(allocator->ledger);
	}
	return pools;
}

static enum cw_original_cpuset original_of(const struct cw_allocator *allocator,
					   const struct cw_container_info *info)
{
	/* Kubelet's static policy sets the cpuset of every container of its own. */
	if (cw_allocator_follows(allocator) && !info->is_auxiliary)
		return CW_ORIGINAL_NONE;
	if (info->manager_is_told)
		return CW_ORIGINAL_NONE;
	/* A new container's cpuset may have been set by the agent, through NRI. */
	return info->is_new ? CW_ORIGINAL_EMPTY : CW_ORIGINAL_FOUND;
}

struct cw_target cw_target_of(const struct cw_allocator *allocator,
			      const struct cw_container_info *info)
{
	const struct cw_assignment *assignment = cw_assignment_of(allocator, info);
	struct cw_target target = { 0 };

	if (!cw_allocator_is_static(allocator) || info->why_unmanaged)
		return target;
	target.watches_tasks = !info->starts_others;
	target.tasks_may_leave = info->may_move_tasks;
	target.tasks_may_ask_for_reserved = info->is_auxiliary || info->may_use_reserved;

	/* Kubelet may have given exclusive CPUs to a container that the agent cannot identify. */
	if (cw_allocator_follows(allocator) && info->unidentified)
		return target;
	target.is_starting = info->is_starting;
	target.original = original_of(allocator, info);
	/* Kubelet never pins a pause container, and pins nothing unless it is static. */
	target.is_advisory = allocator->role == CW_ROLE_REHEARSE ||
			     (allocator->role == CW_ROLE_OBSERVE && info->is_auxiliary);
	/* Kubelet moves a sharer only at its next reconcile pass. */
	target.may_lag = allocator->role == CW_ROLE_OBSERVE && (!assignment || info->is_new);
	target.parent_has_quota = info->in_pod_cgroup && !info->keeps_pods_quota;
	target.has_subgroup = info->has_subgroup;

	if (assignment)
		target.owned = cw_cpuset_and(&assignment->cpus, &allocator->online);
	if (assignment && cw_target_is_owner(&target)) {
		target.quota = assignment->is_pod_level || info->keeps_quota ? CW_QUOTA_LEAVE
									     : CW_QUOTA_LIFT;
		cw_tune_target(allocator, info, &target);
		return target;
	}
	target.uses_shared = true;
	target.uses_reserved = info->may_use_reserved;
	/* It may have been an owner, under other settings or before its CPUs went offline. */
	target.quota = cw_container_may_own(info) ? CW_QUOTA_RESTORE : CW_QUOTA_LEAVE;
	return target;
}

void cw_update_outcome(struct cw_allocator *allocator, const struct cw_container_info *info,
		       struct cw_holding *outcome)
{
	int count;

	cw_binding_update(allocator, info);
	outcome->cpus = cw_cpus_of_owner(allocator, info);
	count = cw_cpuset_count(&outcome->cpus.own);
	if (count >= cw_cpus_asked(info))
		outcome->shortage = (struct cw_error){ "" };
	else if (count > 0)
		cw_error_format(&outcome->shortage, "some of its CPUs are offline or withheld");
	else if (!*outcome->shortage.message)
		cw_error_format(&outcome->shortage, "it waits for CPUs");
}

/* Reports, once, that the container is left alone or will never be given CPUs. */
static void report_conclusion(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	const struct cw_container_info *info = &entry->allocation.info;
	const char *why = info->why_unmanaged ?: info->why_refused;

	if (why && !CW_TAKE(entry->conclusion_reported, true))
		(void)cw_transaction_report(
			allocator, info->why_unmanaged ? CW_KIND_UNMANAGED : CW_KIND_REFUSAL,
			&info->identity, why);
}

/* Each agent reports this once, since the container may have started while no agent ran. */
static void report_sharing(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	const struct cw_container_info *info = &entry->allocation.info;

	if (info->why_shared && !info->is_auxiliary && allocator->role != CW_ROLE_REHEARSE &&
	    !CW_TAKE(entry->conclusion_reported, true))
		(void)cw_transaction_report(allocator, CW_KIND_SHARING, &info->identity,
					    info->why_shared);
}

static void report_shortage(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	const struct cw_allocation *allocation = &entry->allocation;
	bool is_short = cw_missing_cpus(allocation) > 0;
	struct cw_incident *incident;

	entry->is_owed_growth &= is_short;
	if (CW_TAKE(entry->shortage_reported, is_short) || !is_short || entry->is_owed_growth)
		return;
	incident = cw_transaction_report(
		allocator, CW_KIND_SHORT, &allocation->info.identity,
		"the rest are offline or withheld, and none is free to replace them");
	if (!incident)
		return;
	incident->victim = allocation->info.identity;
	incident->wanted = allocation->target.owned;
}

static void note_start(const struct cw_allocator *allocator, struct cw_allocator_entry *entry,
		       const struct cw_target *target)
{
	struct cw_allocation *allocation = &entry->allocation;
	bool was_elsewhere =
		(entry->arrival == CW_START_UNKNOWN || !cw_cpuset_is_empty(&entry->found_cpus)) &&
		!cw_cpuset_equal(&entry->found_cpus, &target->owned);
	/* Kubelet's checkpoint may be read a moment after its container is seen. */
	bool has_moved = cw_allocator_follows(allocator) ? cw_target_is_owner(&allocation->target)
							 : cw_target_has_cpus(&allocation->target);

	allocation->is_newly_placed = cw_target_is_owner(target) &&
				      !cw_cpuset_equal(&target->owned, &allocation->target.owned);
	if (allocation->is_newly_placed)
		allocation->start = has_moved || was_elsewhere ? CW_START_LATE : entry->arrival;
}

static void note_lateness(struct cw_allocator_entry *entry, struct cw_target *target)
{
	if (!cw_target_is_owner(target)) {
		entry->has_run_unplaced = true;
		entry->found_cpus = (struct cw_cpuset){ 0 };
	} else if (!cw_target_is_owner(&entry->allocation.target)) {
		entry->has_run_unplaced &= !cw_cpuset_equal(&entry->found_cpus, &target->owned);
		entry->is_late |= entry->has_run_unplaced;
	}
	/* A late owner may have set its affinity while it shared. That is reported as lateness. */
	target->tasks_may_ask_for_reserved |= entry->is_late;
}

/* A manager may take any time to restore its cpuset, so the container shares until then. */
static struct cw_target released_target(const struct cw_allocation *allocation)
{
	const struct cw_container_info *info = &allocation->info;

	if (!info->manager_is_told && !info->manager_keeps_copy)
		return (struct cw_target){ 0 };
	return (struct cw_target){
		.uses_shared = true,
		.may_have_fewer = true,
		.has_subgroup = info->has_subgroup,
		.original = allocation->target.original,
	};
}

/* Returns whether the target has changed. */
static bool update_target(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	struct cw_allocation *allocation = &entry->allocation;
	struct cw_target target;

	if (!allocation->is_released && cw_container_may_own(&allocation->info))
		cw_binding_update(allocator, &allocation->info);
	target = allocation->is_released ? released_target(allocation)
					 : cw_target_of(allocator, &allocation->info);

	if (cw_allocator_is_static(allocator))
		report_conclusion(allocator, entry);
	if (cw_target_is_owner(&target))
		cw_report_tuning_refusals(allocator, entry);
	else if (target.uses_shared &&
		 (!cw_target_has_cpus(&allocation->target) || !entry->had_why_shared))
		report_sharing(allocator, entry);
	entry->had_why_shared = allocation->info.why_shared;
	allocator->transaction.owners_changed |=
		cw_target_is_owner(&target) || cw_target_is_owner(&allocation->target);
	allocator->transaction.moves_owner |=
		cw_target_is_owner(&target) && cw_target_is_owner(&allocation->target) &&
		!cw_cpuset_equal(&target.owned, &allocation->target.owned);
	note_start(allocator, entry, &target);
	if (!allocation->is_released)
		note_lateness(entry, &target);
	target.cgroup_id = allocation->target.cgroup_id;
	if (cw_target_equal(&target, &allocation->target))
		return false;
	allocation->target = target;
	return true;
}

static const struct cw_cores *list_cores(struct cw_allocator *allocator)
{
	const struct cw_topology *topology = cw_ledger_topology(allocator->ledger);

	cw_cpuset_foreach(cpu, &topology->online)
		allocator->cores.of[cpu] = (uint16_t)topology->cpus[cpu].core;
	return &allocator->cores;
}

struct cw_change cw_update_targets(struct cw_allocator *allocator)
{
	const struct cw_transaction *transaction = &allocator->transaction;
	struct cw_allocator_entry *subject = transaction->subject, *entry;
	struct cw_change change = {
		.pools = cw_pools_of(allocator),
		.targets = allocator->changed,
		.stamp = allocator->kubelet.stamp,
	};

	change.pools_changed = !cw_pools_equal(&change.pools, &allocator->pools);
	if (!cw_cpuset_equal(&change.pools.online, &allocator->pools.online))
		change.cores = list_cores(allocator);
	allocator->pools = change.pools;
	/* Until all that runs is known, nobody can tell which CPUs are free. */
	if (!allocator->is_synced)
		return (struct cw_change){ 0 };

	if (subject) {
		(void)update_target(allocator, subject);
		change.targets[change.count++] = &subject->allocation.target;
	}
	if (!transaction->ledger_changed && !transaction->targets_stale)
		return change;
	TAILQ_FOREACH(entry, &allocator->entries, link) {
		if (entry != subject && update_target(allocator, entry))
			change.targets[change.count++] = &entry->allocation.target;
		report_shortage(allocator, entry);
	}
	return change;
}
