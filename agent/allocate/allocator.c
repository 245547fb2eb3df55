/* Handles every kind of request except a batch, from its arrival to its decision. */
#include <string.h>

#include "allocate/admission.h"
#include "allocate/bindings.h"
#include "allocate/decision.h"
#include "allocate/entries.h"
#include "allocate/holds.h"
#include "allocate/targets.h"
#include "allocate/transaction.h"
#include "allocate/tuning.h"
#include "allocate/waiting.h"

static bool decides(const struct cw_allocator *allocator)
{
	return allocator->is_synced && !cw_allocator_follows(allocator);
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

static enum cw_start arrival_of(const struct cw_allocator *allocator,
				const struct cw_request *request)
{
	/* Kubelet places a container as it creates it. */
	if (request->was_placed || cw_allocator_follows(allocator))
		return CW_START_ON_TIME;
	if (!allocator->is_synced)
		return CW_START_UNKNOWN;
	if (!request->has_tasks)
		return CW_START_ON_TIME;
	return request->running_since_ns ? CW_START_RACED : CW_START_LATE;
}

static int start(struct cw_allocator *allocator, const struct cw_request *request,
		 struct cw_answer *answer)
{
	const struct cw_container_info *info = request->container;
	struct cw_allocator_entry *entry = cw_entry_find(allocator, request->cgroup_id)
						   ?: cw_entry_add(allocator, request->cgroup_id);

	if (!entry)
		return cw_fail_oom(&answer->refusal.error);
	entry->allocation.info = *info;
	if (!cw_target_has_cpus(&entry->allocation.target))
		entry->arrival = arrival_of(allocator, request);
	if (!allocator->is_synced && !cw_cpuset_is_empty(&request->found_cpus))
		entry->found_cpus = without_mixed(allocator, info, &request->found_cpus);
	if (!cw_target_is_owner(&entry->allocation.target) && !cw_allocator_follows(allocator))
		entry->has_run_unplaced |= request->is_late;
	allocator->transaction.subject = entry;
	answer->cgroup_id = request->cgroup_id;
	cw_claim_pod(allocator, info->identity.pod_uid);
	if (!decides(allocator))
		return 0;

	/* The container runs whatever the answer is, and shares if it is refused. */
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

	if (r < 0 && request->is_done)
		answer->is_owed_cpus = cw_owe_growth(allocator, request->container);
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
	cw_offer_free_cpus(allocator);
}

static int follow_hotplug(struct cw_allocator *allocator, const struct cw_request *request,
			  struct cw_error *error)
{
	struct cw_ledger *ledger = allocator->ledger;
	int r = request->topology ? cw_ledger_set_topology(ledger, request->topology, error) : 0;

	allocator->transaction.targets_stale = true;
	/* The ledger may then still promise offline CPUs, but no target includes them. */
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
		cw_binding_forget_refusal(allocator, request->container);
		return cw_admit(allocator, request->container, request->pod, &answer->refusal);
	case CW_REQUEST_START:
	case CW_REQUEST_ARRIVE:
		return start(allocator, request, answer);
	case CW_REQUEST_RESIZE:
		return decides(allocator) ? resize(allocator, request, answer) : 0;
	case CW_REQUEST_BATCH:
		return cw_fail(&answer->refusal.error, -EINVAL, "a batch is for a transaction");
	case CW_REQUEST_STOP:
		cw_entry_remove(allocator, cw_entry_find(allocator, request->cgroup_id));
		break;
	case CW_REQUEST_POD_FOUND:
		cw_claim_pod(allocator, request->pod_uid);
		break;
	case CW_REQUEST_INIT_DONE:
	case CW_REQUEST_POD_ENDED:
		release(allocator, request);
		break;
	case CW_REQUEST_FOLLOW:
		allocator->kubelet = *request->decisions;
		allocator->transaction.targets_stale = true;
		break;
	case CW_REQUEST_HOTPLUG:
		return follow_hotplug(allocator, request, &answer->refusal.error);
	case CW_REQUEST_CONFIGURE:
		return configure(allocator, request->config, &answer->refusal.error);
	case CW_REQUEST_SYNCED:
		cw_finish_sync(allocator, request->claimants, request->claimant_count);
		break;
	case CW_REQUEST_RETRY:
		retry(allocator, cw_entry_find(allocator, request->cgroup_id));
		break;
	}
	return 0;
}

int cw_allocator_handle(struct cw_allocator *allocator, const struct cw_request *request,
			struct cw_answer *answer, struct cw_decision *decision)
{
	int r;

	cw_transaction_clear(&allocator->transaction);
	r = dispatch(allocator, request, answer);
	cw_conclude(allocator, request->container, answer, decision);
	cw_add_conditions(allocator, &decision->change);
	if (decision->ledger_changed)
		cw_holds_update(allocator);
	return r;
}

void cw_allocator_undo(struct cw_allocator *allocator, const struct cw_request *request, int code,
		       struct cw_answer *answer, struct cw_decision *decision)
{
	cw_set_grantees_aside(allocator);
	cw_revoke(allocator, request->container);
	/* If the cgroup has vanished meanwhile, the failure is not a refusal. */
	if (request->container && code != -ENOENT && code != -ENODEV)
		cw_report_late_refusal(allocator, request->container, &answer->refusal);
	cw_holds_update(allocator);
	cw_conclude(allocator, request->container, answer, decision);
}

int cw_allocator_new(struct cw_ledger *ledger, enum cw_role role, struct cw_allocator **result)
{
	CW_AUTO(cw_allocator_free) struct cw_allocator *allocator = calloc(1, sizeof(*allocator));

	if (!allocator)
		return -ENOMEM;
	allocator->ledger = ledger;
	allocator->role = role;
	allocator->online = cw_ledger_topology(ledger)->online;
	allocator->pools = cw_pools_of(allocator);
	TAILQ_INIT(&allocator->entries);
	TAILQ_INIT(&allocator->bindings);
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
		cw_entry_remove(*allocator, entry);
	cw_tailq_foreach_safe(announcement, &(*allocator)->announcements, link)
		free(announcement);
	cw_transaction_clear(&(*allocator)->transaction);
	cw_bindings_clear(*allocator);
	free((*allocator)->holds);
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
	const struct cw_allocator_entry *entry = cw_entry_find(allocator, cgroup_id);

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
