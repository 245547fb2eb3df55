/* Takes a batch through its steps, and rolls it back if one of them fails. */
#include "allocate/admission.h"
#include "allocate/bindings.h"
#include "allocate/choices.h"
#include "allocate/decision.h"
#include "allocate/entries.h"
#include "allocate/holds.h"
#include "allocate/targets.h"
#include "allocate/transaction.h"
#include "allocate/tuning.h"
#include "allocate/waiting.h"

/* What a running container was before the batch. */
struct saved_entry {
	struct cw_allocator_entry *entry;
	struct cw_container_info info;
	bool is_added;
};

struct progress {
	struct cw_allocator *allocator;
	struct cw_batch *batch;
	const struct cw_enforcement *enforcement;
	struct cw_answer *answer;
	struct cw_decision *decision;

	struct cw_cpuset exclusive; /* before the batch */
	uint64_t pinning_requests, pinning_errors;
	struct saved_entry *saved;
	size_t saved_count;
	bool is_on_record;
	bool has_reached_kernel;
	bool has_kernel_refused;
};

static const struct cw_container_info *first_container(const struct cw_batch *batch)
{
	return batch->count ? batch->items->container : NULL;
}

static int decide_by_kubelets_rules(struct cw_allocator *allocator,
				    const struct cw_batch_item *item, struct cw_refusal *refusal)
{
	const struct cw_container_info *info = item->container;

	if (item->action == CW_ACTION_RESIZE)
		return cw_resize(allocator, info, refusal);
	if (item->action == CW_ACTION_ADMIT ||
	    (item->action == CW_ACTION_RESUME && !cw_assignment_of(allocator, info)))
		return cw_admit(allocator, info, NULL, refusal);
	return 0;
}

/* This step changes only the ledger, which nobody else sees until the targets are updated. */
static int decide(struct progress *progress)
{
	struct cw_refusal *refusal = &progress->answer->refusal;
	struct cw_allocator *allocator = progress->allocator;
	struct cw_batch *batch = progress->batch;
	int r;

	cw_batch_foreach(item, batch) {
		item->outcome = (struct cw_holding){ 0 };
		cw_binding_forget_refusal(allocator, item->container);
	}
	r = cw_transaction_save(allocator, refusal) ?: cw_holds_decide(allocator, batch, refusal);
	cw_batch_foreach(item, batch)
		if (r == 0 && (r = decide_by_kubelets_rules(allocator, item, refusal)) < 0)
			batch->refused = item;
	if (r < 0)
		return r;

	cw_batch_foreach(item, batch) {
		if (item->action == CW_ACTION_RELEASE)
			continue;
		cw_update_outcome(allocator, item->container, &item->outcome);
		/* A pin may have got its CPUs before it asked for binding, so check for room. */
		if (item->action == CW_ACTION_HOLD && !item->may_wait &&
		    cw_binding_lacks_room(allocator, item->container)) {
			refusal->reason = CW_REFUSAL_ON_HOST;
			batch->refused = item;
			return cw_fail(&refusal->error, -ENOSPC, "its memory cannot be bound: %s",
				       cw_why_not_bound(allocator, item->container));
		}
		cw_warn_of_tuning(allocator, item);
		cw_choices_warn(
			allocator, item,
			cw_transaction_saved(allocator,
					     item->former_name ?: &item->container->identity));
	}
	return 0;
}

static int track(struct progress *progress, struct cw_error *error)
{
	const struct cw_enforcement *enforcement = progress->enforcement;

	cw_batch_foreach(item, progress->batch) {
		int r = item->has_cgroup ? enforcement->track(enforcement->context, item, error)
					 : 0;

		if (r < 0)
			return r;
	}
	return 0;
}

static int save_entry(struct progress *progress, struct cw_allocator_entry *entry, bool is_added)
{
	struct saved_entry *larger =
		reallocarray(progress->saved, progress->saved_count + 1, sizeof(*larger));

	if (!larger)
		return -ENOMEM;
	larger[progress->saved_count++] =
		(struct saved_entry){ entry, entry->allocation.info, is_added };
	progress->saved = larger;
	return 0;
}

/* A hold has only one cgroup, so any earlier one is released. */
static int release_entries(struct progress *progress, const struct cw_batch_item *item)
{
	const struct cw_identity *name = item->former_name ?: &item->container->identity;
	struct cw_allocator_entry *entry;

	TAILQ_FOREACH(entry, &progress->allocator->entries, link) {
		if (!cw_identity_is_same_owner(&entry->allocation.info.identity, name))
			continue;
		if (save_entry(progress, entry, false) < 0)
			return -ENOMEM;
		entry->allocation.is_released = true;
	}
	return 0;
}

static int enter(struct progress *progress, const struct cw_batch_item *item)
{
	struct cw_allocator *allocator = progress->allocator;
	struct cw_allocator_entry *known = cw_entry_find(allocator, item->cgroup_id);
	struct cw_allocator_entry *entry = known ?: cw_entry_add(allocator, item->cgroup_id);

	if (!entry || save_entry(progress, entry, !known) < 0) {
		cw_entry_remove(allocator, known ? NULL : entry);
		return -ENOMEM;
	}
	entry->allocation.info = *item->container;
	entry->allocation.is_released = false;
	if (!known)
		entry->arrival = item->has_tasks ? CW_START_LATE : CW_START_ON_TIME;
	if (progress->batch->count == 1) {
		allocator->transaction.subject = entry;
		progress->answer->cgroup_id = item->cgroup_id;
	}
	return 0;
}

static int change_entries(struct progress *progress)
{
	struct cw_batch *batch = progress->batch;
	int r = 0;

	cw_batch_foreach(item, batch)
		if (r == 0 && cw_item_concerns_hold(item))
			r = release_entries(progress, item);
	cw_batch_foreach(item, batch)
		if (r == 0 && item->cgroup_id)
			r = enter(progress, item);
	return r;
}

static int enforce(struct progress *progress, struct cw_error *error)
{
	const struct cw_enforcement *enforcement = progress->enforcement;

	return enforcement->apply(enforcement->context, progress->batch, progress->decision, error);
}

static int apply(struct progress *progress, struct cw_error *error)
{
	struct cw_allocator *allocator = progress->allocator;
	struct cw_change *change = &progress->decision->change;
	int r;

	if (change_entries(progress) < 0)
		return cw_fail_oom(error);
	/* Unless the ledger has changed, only the subject's target would be updated. */
	allocator->transaction.targets_stale =
		progress->saved_count > (allocator->transaction.subject ? 1 : 0);
	cw_conclude(allocator, first_container(progress->batch), progress->answer,
		    progress->decision);
	cw_add_conditions(allocator, change);
	cw_batch_foreach(item, progress->batch)
		if (item->cgroup_id)
			change->claimed = cw_cpuset_or(&change->claimed, &item->outcome.cpus.own);
	change->can_be_undone = change->defers_meters = true;
	progress->has_reached_kernel = true;
	r = enforce(progress, error);
	progress->has_kernel_refused = r < 0;
	return r;
}

static int carry_out(struct progress *progress)
{
	struct cw_error *error = &progress->answer->refusal.error;
	const struct cw_batch *batch = progress->batch;
	int r = 0;

	if (cw_holds_make_room(progress->allocator, batch->count) < 0)
		return cw_fail_oom(error);
	progress->is_on_record = true;
	if (batch->steps.record)
		r = batch->steps.record(batch->context, true, error);
	r = r ?: track(progress, error);
	r = r ?: apply(progress, error);
	return r == 0 && batch->steps.complete ? batch->steps.complete(batch->context, error) : r;
}

/* A trial leaves no trace, not even in the counts. */
static void count_failure(struct progress *progress)
{
	struct cw_allocator *allocator = progress->allocator;
	struct cw_batch *batch = progress->batch;

	if (batch->is_trial) {
		allocator->pinning_requests = progress->pinning_requests;
		allocator->pinning_errors = progress->pinning_errors;
		allocator->transaction.incident_count = 0;
	} else if (!batch->refused && batch->count) {
		cw_report_late_refusal(allocator, first_container(batch),
				       &progress->answer->refusal);
		/* The kernel's refusal gets one of kubelet's reasons too, except for a hold. */
		if (progress->has_kernel_refused && !cw_item_concerns_hold(batch->items))
			batch->refused = batch->items;
	}
}

static void take_back(struct progress *progress)
{
	struct cw_allocator *allocator = progress->allocator;
	struct cw_transaction *transaction = &allocator->transaction;
	const struct cw_batch *batch = progress->batch;
	struct cw_error ignored;

	for (size_t i = progress->saved_count; i-- > 0;) {
		const struct saved_entry *saved = &progress->saved[i];

		saved->entry->allocation.info = saved->info;
		saved->entry->allocation.is_released = false;
		if (saved->is_added)
			cw_entry_remove(allocator, saved->entry);
	}
	cw_revoke(allocator, first_container(batch));
	for (size_t i = 0; i < allocator->hold_count; i++)
		cw_binding_update(allocator, &allocator->holds[i].info);
	count_failure(progress);

	transaction->subject = NULL;
	/* If the kernel took the change, the checkpoint has it too, and must be saved again. */
	transaction->ledger_changed &=
		progress->has_reached_kernel && !progress->has_kernel_refused;
	transaction->targets_stale = progress->has_reached_kernel;
	progress->answer->cgroup_id = 0;
	cw_conclude(allocator, first_container(batch), progress->answer, progress->decision);
	if (!progress->is_on_record)
		return;
	/* A rollback cannot be refused. Whichever part fails logs that itself, and tries again. */
	(void)enforce(progress, &ignored);
	if (batch->steps.record)
		(void)batch->steps.record(batch->context, false, &ignored);
}

static void count_hold(struct cw_allocator *allocator, const struct cw_batch_item *item)
{
	const struct cw_identity *identity = &item->container->identity;
	const char *shortage = item->outcome.shortage.message;

	if (!allocator->is_synced || cw_transaction_saved(allocator, item->former_name ?: identity))
		return;
	allocator->pinning_requests++;
	allocator->pinning_errors += *shortage != '\0';
	if (*shortage)
		(void)cw_transaction_report(allocator, CW_KIND_REFUSAL, identity, shortage);
}

/* Two holds may have traded names, so each announcement is renamed only once. */
static void rename_announcements(struct cw_allocator *allocator, const struct cw_batch *batch)
{
	struct cw_announcement *announcement;

	TAILQ_FOREACH(announcement, &allocator->announcements, link)
		cw_batch_foreach(item, batch)
			if (item->former_name &&
			    cw_identity_is_same_owner(&announcement->identity, item->former_name)) {
				announcement->identity = item->container->identity;
				break;
			}
}

static void confirm(struct progress *progress)
{
	struct cw_allocator *allocator = progress->allocator;
	struct cw_cpuset exclusive = cw_ledger_exclusive(allocator->ledger);
	struct cw_decision *decision = progress->decision;

	cw_batch_foreach(item, progress->batch) {
		if (item->action != CW_ACTION_HOLD)
			continue;
		cw_claim_pod(allocator, item->container->identity.pod_uid);
		count_hold(allocator, item);
	}
	rename_announcements(allocator, progress->batch);
	cw_holds_confirm(allocator, progress->batch);
	cw_holds_update(allocator);
	decision->incidents = allocator->transaction.incidents;
	decision->incident_count = allocator->transaction.incident_count;
	for (size_t i = 0; i < progress->saved_count; i++)
		decision->has_released |= progress->saved[i].entry->allocation.is_released;
	decision->has_freed_cpus = !cw_cpuset_is_subset(&progress->exclusive, &exclusive);
}

int cw_allocator_transact(struct cw_allocator *allocator, struct cw_batch *batch,
			  const struct cw_enforcement *enforcement, struct cw_answer *answer,
			  struct cw_decision *decision)
{
	struct progress progress = {
		allocator,
		batch,
		enforcement,
		answer,
		decision,
		.exclusive = cw_ledger_exclusive(allocator->ledger),
		.pinning_requests = allocator->pinning_requests,
		.pinning_errors = allocator->pinning_errors,
	};
	int r;

	cw_transaction_clear(&allocator->transaction);
	batch->refused = NULL;
	allocator->transaction.batch = batch;
	r = decide(&progress);
	allocator->transaction.batch = NULL;
	if (r == 0 && batch->steps.check)
		r = batch->steps.check(batch->context, &answer->refusal.error);
	if (r == 0 && !batch->is_trial)
		r = carry_out(&progress);

	if (r < 0 || batch->is_trial)
		take_back(&progress);
	else
		confirm(&progress);
	free(progress.saved);
	return r;
}
