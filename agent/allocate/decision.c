#include "allocate/decision.h"

#include "allocate/targets.h"
#include "allocate/tuning.h"

static void describe(const struct cw_allocator *allocator, const struct cw_container_info *info,
		     struct cw_answer *answer)
{
	struct cw_target target = cw_target_of(allocator, info);

	answer->cpus = cw_target_has_cpus(&target) || info->why_unmanaged
			       ? cw_target_cpus(&target, &allocator->pools)
			       : allocator->pools.shared;
	answer->exclusive = cw_target_is_owner(&target);
	answer->owner =
		answer->exclusive ? cw_cpus_of_owner(allocator, info) : (struct cw_owner_cpus){ 0 };
	answer->has_claim = cw_container_has_claim(info);
	answer->waiting = cw_is_waiting(allocator, info);
}

void cw_conclude(struct cw_allocator *allocator, const struct cw_container_info *info,
		 struct cw_answer *answer, struct cw_decision *decision)
{
	const struct cw_transaction *transaction = &allocator->transaction;
	const struct cw_change change = cw_update_targets(allocator);

	*decision = (struct cw_decision){
		.change = change,
		.has_change = change.count || change.pools_changed ||
			      (allocator->is_synced && transaction->targets_stale),
		.ledger_changed = allocator->is_synced && transaction->ledger_changed,
		.owners_changed = transaction->owners_changed,
		.incidents = transaction->incidents,
		.incident_count = transaction->incident_count,
		.adopted = transaction->adopted,
		.adopted_count = transaction->adopted_count,
	};
	decision->change.moves_owner = transaction->moves_owner;
	if (info)
		describe(allocator, info, answer);
}

void cw_add_conditions(const struct cw_allocator *allocator, struct cw_change *change)
{
	const struct cw_transaction *transaction = &allocator->transaction;

	if (!allocator->is_synced)
		return;
	change->can_be_undone =
		transaction->savepoint && (transaction->ledger_changed || transaction->is_resized);
	change->claimed = transaction->granted;
	if (transaction->subject) {
		const struct cw_target *target = &transaction->subject->allocation.target;

		change->subject_id = target->cgroup_id;
		change->claimed = cw_cpuset_or(&change->claimed, &target->owned);
	}
}
