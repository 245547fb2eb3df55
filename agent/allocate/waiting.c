#include "allocate/waiting.h"

#include <string.h>

#include "allocate/admission.h"
#include "allocate/holds.h"
#include "allocate/targets.h"
#include "allocate/transaction.h"

typedef void entry_action(struct cw_allocator *allocator, struct cw_allocator_entry *entry);

static int compare_age(const void *left, const void *right)
{
	const struct cw_allocation *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->info.created != b->info.created)
		return a->info.created < b->info.created ? -1 : 1;
	return a->target.cgroup_id < b->target.cgroup_id ? -1 : 1;
}

/* Calls `action` for each running container that still lacks its CPUs, oldest first. */
static void for_each_waiting(struct cw_allocator *allocator, entry_action *action)
{
	CW_AUTO_FREE void **waiting = calloc(allocator->entry_count + 1, sizeof(void *));
	struct cw_allocator_entry *entry;
	size_t count = 0;

	if (!waiting)
		return;
	TAILQ_FOREACH(entry, &allocator->entries, link)
		if (!entry->has_finished && !entry->allocation.awaits_retry &&
		    cw_is_waiting(allocator, &entry->allocation.info))
			waiting[count++] = &entry->allocation;
	qsort(waiting, count, sizeof(void *), compare_age);
	for (size_t i = 0; i < count; i++) {
		entry = cw_container_of(waiting[i], struct cw_allocator_entry, allocation);
		/* An older instance of the same container may just have been given CPUs. */
		if (cw_is_waiting(allocator, &entry->allocation.info))
			action(allocator, entry);
	}
}

static bool takes_all(const struct cw_cpuset *held, struct cw_cpuset pool)
{
	return !cw_cpuset_is_empty(&pool) && cw_cpuset_is_subset(&pool, held);
}

/*
 * The shared pool can happen to have the right size too, and may hold all the reserved or mixed
 * CPUs. A cpuset with only some of those is an owner's from before they were set aside.
 */
static bool looks_shared(const struct cw_ledger *ledger, const struct cw_assignment *assignment)
{
	const struct cw_cpuset held = cw_ledger_held(ledger, assignment);

	return takes_all(&held, cw_ledger_reserved(ledger)) ||
	       takes_all(&held, cw_ledger_mixed(ledger));
}

/* A cpuset of the right size was given by kubelet, or by an agent whose checkpoint is lost. */
static void adopt_in_place(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	const struct cw_container_info *info = &entry->allocation.info;
	struct cw_transaction *transaction = &allocator->transaction;
	struct cw_assignment assignment = {
		.kind = info->kind,
		.idles_siblings = cw_container_idles_siblings(info),
		.cpus = entry->found_cpus,
	};

	if (cw_cpuset_count(&assignment.cpus) != cw_cpus_asked(info) ||
	    !cw_cpuset_is_subset(&info->demand.cpuset, &assignment.cpus) ||
	    looks_shared(allocator->ledger, &assignment))
		return;
	(void)cw_text_copy(assignment.pod_uid, CW_NAME_SIZE, info->identity.pod_uid);
	(void)cw_text_copy(assignment.container, CW_NAME_SIZE, info->identity.name);
	if (cw_ledger_keep(allocator->ledger, &assignment, &(struct cw_error){ "" }) == 0 &&
	    transaction->adopted)
		transaction->adopted[transaction->adopted_count++] = &entry->allocation;
}

static void admit_anywhere(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	(void)cw_admit(allocator, &entry->allocation.info, NULL, &(struct cw_refusal){ 0 });
}

/* A container with peers must be admitted with its whole pod, which only its source has. */
static void admit_again(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	if (!entry->allocation.info.has_peers)
		cw_admit_again(allocator, &entry->allocation.info, NULL);
}

static void make_up_missing_cpus(struct cw_allocator *allocator)
{
	struct cw_allocator_entry *entry;

	TAILQ_FOREACH(entry, &allocator->entries, link) {
		const struct cw_container_info *info = &entry->allocation.info;
		const struct cw_assignment *assignment = cw_assignment_of(allocator, info);

		if (assignment && !entry->allocation.awaits_retry &&
		    cw_cpuset_count(&assignment->cpus) < cw_cpus_asked(info))
			(void)cw_transaction_grant(allocator, cw_ledger_resize, info, NULL,
						   &(struct cw_refusal){ 0 });
	}
}

void cw_offer_free_cpus(struct cw_allocator *allocator)
{
	if (!allocator->is_synced || cw_allocator_follows(allocator))
		return;
	cw_holds_make_up(allocator);
	make_up_missing_cpus(allocator);
	for_each_waiting(allocator, admit_again);
}

void cw_set_grantees_aside(struct cw_allocator *allocator)
{
	struct cw_allocator_entry *entry;

	TAILQ_FOREACH(entry, &allocator->entries, link)
		if (cw_cpuset_overlaps(&entry->allocation.target.owned,
				       &allocator->transaction.granted))
			entry->allocation.awaits_retry = true;
}

int cw_list_unclaimed(struct cw_allocator *allocator)
{
	size_t count;
	const struct cw_assignment *restored = cw_ledger_assignments(allocator->ledger, &count);

	allocator->unclaimed = calloc(count + 1, sizeof(*allocator->unclaimed));
	if (!allocator->unclaimed)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		(void)cw_text_copy(allocator->unclaimed[i], CW_NAME_SIZE, restored[i].pod_uid);
	allocator->unclaimed_count = count;
	return 0;
}

void cw_claim_pod(struct cw_allocator *allocator, const char *pod_uid)
{
	for (size_t i = 0; i < allocator->unclaimed_count; i++)
		if (strcmp(allocator->unclaimed[i], pod_uid) == 0)
			allocator->unclaimed[i][0] = '\0';
}

void cw_finish_sync(struct cw_allocator *allocator, const struct cw_container_info *claimants,
		    size_t claimant_count)
{
	for (size_t i = 0; i < claimant_count; i++)
		cw_claim_pod(allocator, claimants[i].identity.pod_uid);
	for (size_t i = 0; i < allocator->unclaimed_count; i++)
		(void)cw_ledger_release_pod(allocator->ledger, allocator->unclaimed[i]);
	allocator->unclaimed_count = 0;
	cw_free(&allocator->unclaimed);
	allocator->is_synced = true;
	allocator->transaction.ledger_changed = true;
	/* No pools have been sent to the enforcer yet, so make the next ones count as a change. */
	allocator->pools = (struct cw_pools){ 0 };
	if (cw_allocator_follows(allocator))
		return;

	allocator->transaction.adopted = calloc(allocator->entry_count + 1, sizeof(void *));
	for_each_waiting(allocator, adopt_in_place);
	/* Holds go first: after a reboot they know their CPUs, and claims only their nodes. */
	cw_holds_make_up(allocator);
	for (size_t i = 0; i < claimant_count; i++)
		if (!cw_assignment_of(allocator, &claimants[i]))
			(void)cw_admit(allocator, &claimants[i], NULL, &(struct cw_refusal){ 0 });
	make_up_missing_cpus(allocator);
	for_each_waiting(allocator, admit_anywhere);
}
