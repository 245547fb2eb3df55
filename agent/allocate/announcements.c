/* Reports who has gained, changed or given up exclusive CPUs, once the kernel has the change. */
#include <sys/param.h>

#include "allocate/holds.h"
#include "allocate/targets.h"
#include "allocate/transaction.h"

#define RESTARTED "it has started again, and the old ones do not meet its request"
#define RESIZED "it was resized"

static const char *cause_of_batch(const struct cw_batch *batch)
{
	enum cw_action action = batch->count ? batch->items->action : CW_ACTION_HOLD;

	if (action == CW_ACTION_HOLD || action == CW_ACTION_RELEASE)
		return "its request was changed";
	return action == CW_ACTION_RESIZE ? RESIZED : RESTARTED;
}

static const char *cause_of(const struct cw_request *request)
{
	switch (request->type) {
	case CW_REQUEST_ADMIT:
	case CW_REQUEST_START:
	case CW_REQUEST_ARRIVE:
		return RESTARTED;
	case CW_REQUEST_RESIZE:
		return RESIZED;
	case CW_REQUEST_BATCH:
		return cause_of_batch(request->batch);
	case CW_REQUEST_FOLLOW:
		return "kubelet has decided so";
	case CW_REQUEST_HOTPLUG:
		return "CPUs have gone offline, been withheld or come back";
	case CW_REQUEST_SYNCED:
		return "its cpuset changed while no agent ran";
	default:
		return "free CPUs have made up for those that it lacked";
	}
}

static void report(struct cw_allocator *allocator, enum cw_kind kind,
		   struct cw_announcement *announcement, const struct cw_cpuset *cpus,
		   const char *cause)
{
	struct cw_incident *incident =
		cw_transaction_report(allocator, kind, &announcement->identity, cause);

	if (incident) {
		incident->found = announcement->cpus;
		incident->wanted = *cpus;
	}
	announcement->cpus = *cpus;
}

static struct cw_announcement *find_or_add(struct cw_allocator *allocator,
					   const struct cw_identity *identity)
{
	struct cw_announcement *announcement;

	TAILQ_FOREACH(announcement, &allocator->announcements, link)
		if (cw_identity_is_same_owner(&announcement->identity, identity))
			return announcement;
	announcement = calloc(1, sizeof(*announcement));
	if (!announcement)
		return NULL;
	announcement->identity = *identity;
	TAILQ_INSERT_TAIL(&allocator->announcements, announcement, link);
	return announcement;
}

static void announce_owner(struct cw_allocator *allocator, struct cw_allocator_entry *entry,
			   const char *cause)
{
	const struct cw_container_info *info = &entry->allocation.info;
	const struct cw_cpuset *owned = &entry->allocation.target.owned;
	struct cw_announcement *announcement;
	bool is_late;

	if (cw_cpuset_is_empty(owned) || !(announcement = find_or_add(allocator, &info->identity)))
		return;
	is_late = CW_TAKE(entry->has_run_unplaced, false);
	/*
	 * CPUs that an earlier agent gave the container are not announced again. If it was found on
	 * more CPUs than it asks for, those were the shared pool.
	 */
	if (cw_cpuset_is_empty(&announcement->cpus) && !cw_cpuset_is_empty(&entry->found_cpus) &&
	    cw_cpuset_count(&entry->found_cpus) <=
		    MAX(cw_cpus_asked(info), cw_cpuset_count(owned)) &&
	    cw_cpuset_overlaps(&entry->found_cpus, owned)) {
		announcement->cpus = entry->found_cpus;
		is_late = false;
	}
	entry->found_cpus = (struct cw_cpuset){ 0 };

	if (cw_cpuset_is_empty(&announcement->cpus))
		report(allocator, CW_KIND_PLACEMENT, announcement, owned, "");
	else if (!cw_cpuset_equal(&announcement->cpus, owned))
		report(allocator, CW_KIND_CHANGE, announcement, owned, cause);
	if (is_late)
		report(allocator, CW_KIND_LATE_PLACEMENT,
		       &(struct cw_announcement){ .identity = info->identity }, owned, "");
}

static bool is_running(const struct cw_allocator *allocator, const struct cw_identity *identity)
{
	const struct cw_allocator_entry *entry;

	TAILQ_FOREACH(entry, &allocator->entries, link)
		if (!entry->has_finished && !entry->allocation.is_released &&
		    cw_identity_is_same_owner(&entry->allocation.info.identity, identity))
			return true;
	return false;
}

/* Announces owners that have given up their CPUs, and stopped holds whose CPUs have changed. */
static void announce_absent(struct cw_allocator *allocator, const char *cause)
{
	cw_tailq_foreach_safe(announcement, &allocator->announcements, link) {
		const struct cw_identity *identity = &announcement->identity;
		const struct cw_assignment *has = cw_assignment_named(allocator, identity);

		if (has && !cw_cpuset_equal(&has->cpus, &announcement->cpus) &&
		    cw_hold_find(allocator, identity) && !is_running(allocator, identity))
			report(allocator, CW_KIND_CHANGE, announcement, &has->cpus, cause);
		if (has)
			continue;
		report(allocator,
		       is_running(allocator, identity) ? CW_KIND_CHANGE : CW_KIND_RELEASE,
		       announcement, &(struct cw_cpuset){ 0 }, cause);
		TAILQ_REMOVE(&allocator->announcements, announcement, link);
		free(announcement);
	}
}

void cw_allocator_announce(struct cw_allocator *allocator, const struct cw_request *request,
			   bool is_in_force, struct cw_decision *decision)
{
	const struct cw_transaction *transaction = &allocator->transaction;
	const char *cause = cause_of(request);
	struct cw_allocator_entry *entry;
	bool was_behind;

	if (!allocator->is_synced)
		return;
	was_behind = CW_TAKE(allocator->announcements_are_behind, !is_in_force);
	if (!is_in_force)
		return;
	if (was_behind && !transaction->ledger_changed)
		cause = "that was decided while the agent could not write";

	if (was_behind || transaction->ledger_changed || transaction->targets_stale) {
		announce_absent(allocator, cause);
		TAILQ_FOREACH(entry, &allocator->entries, link)
			announce_owner(allocator, entry, cause);
	} else if (transaction->subject) {
		announce_owner(allocator, transaction->subject, cause);
	}
	decision->incidents = transaction->incidents;
	decision->incident_count = transaction->incident_count;
}
