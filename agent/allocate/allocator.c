/* Keeps the list of running containers, and takes each request from its start to its decision. */
#include <string.h>

#include "allocate/admission.h"
#include "allocate/targets.h"
#include "allocate/transaction.h"
#include "allocate/tuning.h"
#include "allocate/unmanaged.h"
#include "allocate/waiting.h"

static struct cw_allocator_entry *find_entry(const struct cw_allocator *allocator, uint64_t id)
{
	return cw_index_find(&allocator->entries_by_id, id, struct cw_allocator_entry,
			     allocation.target.cgroup_id);
}

static int make_room(struct cw_allocator *allocator)
{
	size_t room = 2 * allocator->entry_count + 16;
	const struct cw_target **larger;

	if (allocator->entry_count < allocator->changed_room)
		return 0;
	larger = reallocarray(allocator->changed, room, sizeof(void *));
	if (!larger)
		return -ENOMEM;
	allocator->changed = larger;
	allocator->changed_room = room;
	return 0;
}

static struct cw_allocator_entry *add_entry(struct cw_allocator *allocator, uint64_t id)
{
	CW_AUTO_FREE struct cw_allocator_entry *entry = calloc(1, sizeof(*entry));

	if (!entry || make_room(allocator) < 0)
		return NULL;
	entry->allocation.target.cgroup_id = id;
	if (cw_index_add(&allocator->entries_by_id, &entry->allocation.target.cgroup_id) < 0)
		return NULL;
	TAILQ_INSERT_TAIL(&allocator->entries, entry, link);
	allocator->entry_count++;
	return CW_TAKE_PTR(entry);
}

static void remove_entry(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	if (!entry)
		return;
	allocator->transaction.owners_changed |= cw_target_is_owner(&entry->allocation.target);
	cw_index_remove(&allocator->entries_by_id, &entry->allocation.target.cgroup_id);
	TAILQ_REMOVE(&allocator->entries, entry, link);
	allocator->entry_count--;
	free(entry->refusal);
	free(entry);
}

static bool decides(const struct cw_allocator *allocator)
{
	return allocator->is_synced && !allocator->is_following;
}

static struct cw_cpuset without_mixed(const struct cw_allocator *allocator,
				      const struct cw_container_info *info,
				      const struct cw_cpuset *cpus)
{
	struct cw_cpuset mixed = cw_ledger_mixed(allocator->ledger);

	if (!cw_tuning_in_force(allocator, info).values[CW_TUNABLE_CPU_SHARED])
		return *cpus;
	return cw_cpuset_minus(cpus, &mixed);
}

static int start(struct cw_allocator *allocator, const struct cw_request *request,
		 struct cw_answer *answer)
{
	const struct cw_container_info *info = request->container;
	struct cw_allocator_entry *entry = find_entry(allocator, request->cgroup_id)
						   ?: add_entry(allocator, request->cgroup_id);

	if (!entry)
		return cw_fail_oom(&answer->refusal.error);
	entry->allocation.info = *info;
	if (!allocator->is_synced && !cw_cpuset_is_empty(&request->found_cpus))
		entry->found_cpus = without_mixed(allocator, info, &request->found_cpus);
	/* Kubelet places a container as it makes it. */
	if (!cw_target_is_owner(&entry->allocation.target) && !allocator->is_following)
		entry->has_run_unplaced |= request->is_late;
	allocator->transaction.subject = entry;
	answer->cgroup_id = request->cgroup_id;
	cw_claim_pod(allocator, info->identity.pod_uid);
	if (!decides(allocator))
		return 0;

	/* It runs whatever the answer, and shares if it is refused. */
	if (request->type == CW_REQUEST_ARRIVE)
		(void)cw_admit(allocator, info, request->pod, &answer->refusal);
	else
		cw_admit_again(allocator, info, request->pod);
	return 0;
}

static int resize(struct cw_allocator *allocator, const struct cw_request *request,
		  struct cw_answer *answer)
{
	struct cw_cpuset before = cw_ledger_available(allocator->ledger);
	int r = cw_resize(allocator, request->container, &answer->refusal);
	struct cw_cpuset after = cw_ledger_available(allocator->ledger);

	if (!cw_cpuset_is_subset(&after, &before))
		cw_offer_free_cpus(allocator);
	return r;
}

static void release(struct cw_allocator *allocator, const struct cw_request *request)
{
	bool only_init = request->type == CW_REQUEST_INIT_DONE;
	const char *pod_uid = request->pod_uid;
	struct cw_allocator_entry *entry;

	TAILQ_FOREACH(entry, &allocator->entries, link) {
		const struct cw_container_info *info = &entry->allocation.info;

		if (!only_init || info->kind == CW_CONTAINER_INIT)
			entry->has_finished |= strcmp(info->identity.pod_uid, pod_uid) == 0;
	}
	if (!(only_init ? cw_ledger_release_init(allocator->ledger, pod_uid)
			: cw_ledger_release_pod(allocator->ledger, pod_uid)))
		return;
	allocator->transaction.ledger_changed = true;
	if (!request->withholds_cpus)
		cw_offer_free_cpus(allocator);
}

static int follow_hotplug(struct cw_allocator *allocator, const struct cw_request *request,
			  struct cw_error *error)
{
	struct cw_ledger *ledger = allocator->ledger;
	int r = request->topology ? cw_ledger_set_topology(ledger, request->topology, error) : 0;

	allocator->transaction.targets_stale = true;
	/* The ledger may then still promise offline CPUs, but no target has them. */
	if (r < 0 || !request->topology) {
		allocator->online =
			cw_cpuset_and(request->online, &cw_ledger_topology(ledger)->online);
		return r;
	}
	allocator->online = request->topology->online;
	allocator->transaction.ledger_changed = true;
	cw_offer_free_cpus(allocator);
	return 0;
}

static int configure(struct cw_allocator *allocator, const struct cw_policy_config *config,
		     struct cw_error *error)
{
	int r = cw_ledger_set_config(allocator->ledger, config, error);

	if (r == 0)
		cw_offer_free_cpus(allocator);
	return r;
}

static void retry(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	if (entry)
		entry->allocation.awaits_retry = false;
	cw_offer_free_cpus(allocator);
}

static int dispatch(struct cw_allocator *allocator, const struct cw_request *request,
		    struct cw_answer *answer)
{
	switch (request->type) {
	case CW_REQUEST_ADMIT:
		if (!decides(allocator))
			break;
		return cw_admit(allocator, request->container, request->pod, &answer->refusal);
	case CW_REQUEST_START:
	case CW_REQUEST_ARRIVE:
		return start(allocator, request, answer);
	case CW_REQUEST_RESIZE:
		return decides(allocator) ? resize(allocator, request, answer) : 0;
	case CW_REQUEST_RECLAIM:
		return cw_reclaim(allocator, request->container, &answer->refusal);
	case CW_REQUEST_WITHDRAW:
		if (decides(allocator) &&
		    cw_withdraw(allocator, request->container, request->before))
			cw_offer_free_cpus(allocator);
		break;
	case CW_REQUEST_STOP:
		remove_entry(allocator, find_entry(allocator, request->cgroup_id));
		break;
	case CW_REQUEST_POD_FOUND:
		cw_claim_pod(allocator, request->pod_uid);
		break;
	case CW_REQUEST_INIT_DONE:
	case CW_REQUEST_POD_ENDED:
		release(allocator, request);
		break;
	case CW_REQUEST_FOLLOW:
		allocator->is_following = true;
		allocator->kubelet = *request->decisions;
		allocator->transaction.targets_stale = true;
		break;
	case CW_REQUEST_HOTPLUG:
		return follow_hotplug(allocator, request, &answer->refusal.error);
	case CW_REQUEST_CONFIGURE:
		return configure(allocator, request->config, &answer->refusal.error);
	case CW_REQUEST_SYNCED:
		cw_finish_sync(allocator);
		break;
	case CW_REQUEST_RETRY:
		retry(allocator, find_entry(allocator, request->cgroup_id));
		break;
	}
	return 0;
}

static void describe(const struct cw_allocator *allocator, const struct cw_container_info *info,
		     struct cw_answer *answer)
{
	struct cw_target target = cw_target_of(allocator, info);

	answer->cpus = cw_target_has_cpus(&target) || cw_why_unmanaged(allocator, info)
			       ? cw_target_cpus(&target, &allocator->pools)
			       : allocator->pools.shared;
	answer->exclusive = cw_target_is_owner(&target);
	answer->owner =
		answer->exclusive ? cw_cpus_of_owner(allocator, info) : (struct cw_owner_cpus){ 0 };
	answer->has_claim = cw_container_has_claim(info);
	answer->waiting = cw_is_waiting(allocator, info);
}

static void conclude(struct cw_allocator *allocator, const struct cw_request *request,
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
	if (request->container)
		describe(allocator, request->container, answer);
}

/* Says what the kernel must grant for the decision to stand. */
static void add_conditions(const struct cw_allocator *allocator, struct cw_change *change)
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

int cw_allocator_handle(struct cw_allocator *allocator, const struct cw_request *request,
			struct cw_answer *answer, struct cw_decision *decision)
{
	bool can_be_withdrawn =
		request->type == CW_REQUEST_ADMIT || request->type == CW_REQUEST_RESIZE;
	const struct cw_assignment *before =
		can_be_withdrawn ? cw_assignment_of(allocator, request->container) : NULL;
	int r;

	if (before)
		answer->before = *before;
	cw_transaction_clear(&allocator->transaction);
	r = dispatch(allocator, request, answer);
	conclude(allocator, request, answer, decision);
	add_conditions(allocator, &decision->change);
	return r;
}

void cw_allocator_undo(struct cw_allocator *allocator, const struct cw_request *request, int code,
		       struct cw_answer *answer, struct cw_decision *decision)
{
	cw_set_grantees_aside(allocator);
	cw_revoke(allocator, request->container);
	/* A container that has ended meanwhile was refused nothing. */
	if (request->container && code != -ENOENT && code != -ENODEV)
		cw_report_late_refusal(allocator, request->container, &answer->refusal);
	conclude(allocator, request, answer, decision);
}

int cw_allocator_new(struct cw_ledger *ledger, struct cw_allocator **result)
{
	CW_AUTO(cw_allocator_free) struct cw_allocator *allocator = calloc(1, sizeof(*allocator));

	if (!allocator)
		return -ENOMEM;
	allocator->ledger = ledger;
	allocator->online = cw_ledger_topology(ledger)->online;
	allocator->pools = cw_pools_of(allocator);
	TAILQ_INIT(&allocator->entries);
	TAILQ_INIT(&allocator->announcements);
	if (cw_list_unclaimed(allocator) < 0)
		return -ENOMEM;
	*result = CW_TAKE_PTR(allocator);
	return 0;
}

void cw_allocator_free(struct cw_allocator **allocator)
{
	if (!*allocator)
		return;
	cw_tailq_foreach_safe(entry, &(*allocator)->entries, link)
		remove_entry(*allocator, entry);
	cw_tailq_foreach_safe(announcement, &(*allocator)->announcements, link)
		free(announcement);
	cw_transaction_clear(&(*allocator)->transaction);
	free((*allocator)->changed);
	free((*allocator)->unclaimed);
	cw_free(allocator);
}

void cw_allocator_set_machine(struct cw_allocator *allocator, const struct cw_machine *machine)
{
	allocator->machine = *machine;
}

bool cw_allocator_is_synced(const struct cw_allocator *allocator)
{
	return allocator->is_synced;
}

const struct cw_pools *cw_allocator_pools(const struct cw_allocator *allocator)
{
	return &allocator->pools;
}

const struct cw_allocation *cw_allocator_find(const struct cw_allocator *allocator,
					      uint64_t cgroup_id)
{
	const struct cw_allocator_entry *entry = find_entry(allocator, cgroup_id);

	return entry ? &entry->allocation : NULL;
}

const struct cw_allocation *cw_allocator_next(const struct cw_allocator *allocator,
					      const struct cw_allocation *previous)
{
	const struct cw_allocator_entry *entry =
		previous ? TAILQ_NEXT(
				   cw_container_of(previous, struct cw_allocator_entry, allocation),
				   link)
			 : TAILQ_FIRST(&allocator->entries);

	return entry ? &entry->allocation : NULL;
}
