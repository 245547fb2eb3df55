#include "allocate/holds.h"

#include <string.h>

#include "allocate/admission.h"
#include "allocate/targets.h"
#include "allocate/transaction.h"

#define foreach_hold(hold, allocator)                                                              \
	for (struct cw_hold * (hold) = (allocator)->holds;                                         \
	     (size_t)((hold) - (allocator)->holds) < (allocator)->hold_count; (hold)++)

int cw_holds_make_room(struct cw_allocator *allocator, size_t more)
{
	size_t room = allocator->hold_count + more;
	struct cw_hold *larger;

	if (room <= allocator->hold_room)
		return 0;
	larger = reallocarray(allocator->holds, room, sizeof(*larger));
	if (!larger)
		return -ENOMEM;
	allocator->holds = larger;
	allocator->hold_room = room;
	return 0;
}

/* Returns `hold_count` if there is no such hold. */
static size_t index_of(const struct cw_allocator *allocator, const struct cw_identity *identity)
{
	size_t i = 0;

	while (i < allocator->hold_count &&
	       !cw_identity_is_same_owner(&allocator->holds[i].info.identity, identity))
		i++;
	return i;
}

struct cw_hold *cw_hold_find(const struct cw_allocator *allocator,
			     const struct cw_identity *identity)
{
	size_t i = index_of(allocator, identity);

	return i < allocator->hold_count ? &allocator->holds[i] : NULL;
}

static bool fits(const struct cw_container_info *info, const struct cw_cpuset *cpus)
{
	return cw_cpuset_count(cpus) == cw_cpus_asked(info) &&
	       cw_cpuset_is_subset(&info->demand.cpuset, cpus);
}

static bool has_all(const struct cw_allocator *allocator, const struct cw_container_info *info)
{
	const struct cw_assignment *assignment = cw_assignment_of(allocator, info);

	return assignment && fits(info, &assignment->cpus);
}

static void release(struct cw_allocator *allocator, const struct cw_identity *identity)
{
	allocator->transaction.ledger_changed |=
		cw_ledger_release_container(allocator->ledger, identity->pod_uid, identity->name);
}

/* Makes `cpus` the hold's assignment. They must be its own already, or free. */
static void assign(struct cw_allocator *allocator, const struct cw_container_info *info,
		   const struct cw_cpuset *cpus)
{
	struct cw_assignment assignment = { .idles_siblings = cw_container_idles_siblings(info),
					    .cpus = *cpus };

	release(allocator, &info->identity);
	(void)cw_text_copy(assignment.pod_uid, CW_NAME_SIZE, info->identity.pod_uid);
	(void)cw_text_copy(assignment.container, CW_NAME_SIZE, info->identity.name);
	/* A resize keeps the promised CPUs, so a hold that must shrink is promised only one. */
	if (cw_cpuset_count(cpus) > cw_cpus_asked(info))
		cw_cpuset_add(&assignment.promised, cw_cpuset_next(cpus, -1));
	allocator->transaction.ledger_changed |=
		cw_ledger_keep(allocator->ledger, &assignment, &(struct cw_error){ "" }) == 0;
}

/* Those of `cpus` that nobody holds. If the hold idles siblings, those must be free too. */
static struct cw_cpuset unheld(const struct cw_allocator *allocator,
			       const struct cw_container_info *info, const struct cw_cpuset *cpus)
{
	struct cw_cpuset held = cw_ledger_exclusive(allocator->ledger), result = { 0 };

	cw_cpuset_foreach(cpu, cpus) {
		struct cw_assignment one = { .idles_siblings = cw_container_idles_siblings(info) };
		struct cw_cpuset needed;

		cw_cpuset_add(&one.cpus, cpu);
		needed = cw_ledger_held(allocator->ledger, &one);
		if (!cw_cpuset_overlaps(&needed, &held))
			cw_cpuset_add(&result, cpu);
	}
	return result;
}

/*
 * Gives the hold `former` again; or if some of those are offline, the ones that are available. With
 * `were_its_own`, others' choices of these CPUs came later, and are ignored.
 */
static void reclaim(struct cw_allocator *allocator, const struct cw_container_info *info,
		    const struct cw_cpuset *former, bool were_its_own)
{
	const struct cw_assignment *assignment = cw_assignment_of(allocator, info);
	struct cw_cpuset has = assignment ? assignment->cpus : (struct cw_cpuset){ 0 };
	struct cw_cpuset available = cw_ledger_available(allocator->ledger), back;
	struct cw_container_info named = *info;

	if (!fits(info, former) || !cw_cpuset_is_subset(&has, former))
		return;
	named.demand.cpuset = *former;
	named.ignores_choices = were_its_own;
	if (cw_transaction_grant(allocator, assignment ? cw_ledger_resize : cw_ledger_admit, &named,
				 NULL, &(struct cw_refusal){ 0 }) == 0)
		return;

	/* A hold that has no CPUs and has named none does better with a full set elsewhere. */
	if (cw_cpuset_is_subset(former, &allocator->online) ||
	    (!assignment && cw_cpuset_is_empty(&info->demand.cpuset)))
		return;
	back = cw_cpuset_and(former, &available);
	back = unheld(allocator, info, &back);
	if (cw_cpuset_is_empty(&back) ||
	    cw_transaction_save(allocator, &(struct cw_refusal){ 0 }) < 0)
		return;
	has = cw_cpuset_or(&has, &back);
	assign(allocator, info, &has);
	allocator->transaction.granted = cw_cpuset_or(&allocator->transaction.granted, &back);
}

/* Grows or shrinks the hold in place, or admits it if it has no CPUs. */
static int complete(struct cw_allocator *allocator, const struct cw_container_info *info,
		    struct cw_refusal *refusal)
{
	const struct cw_assignment *has = cw_assignment_of(allocator, info);
	const struct cw_topology *topology = cw_ledger_topology(allocator->ledger);
	struct cw_container_info near = *info;
	uint64_t nodes = 0;
	int r;

	/* Its memory is near its current CPUs, so prefer those nodes, as if for a device. */
	if (has && !info->demand.device_count)
		cw_cpuset_foreach(cpu, &has->cpus)
			nodes |= CW_NODE_BIT(topology->cpus[cpu].node);
	cw_demand_add_device(&near.demand, nodes);
	near.demand.prefers_devices = true;
	r = cw_transaction_grant(allocator, has ? cw_ledger_resize : cw_ledger_admit, &near, NULL,
				 refusal);
	if (r == -EBUSY)
		cw_name_holders(allocator, info, &refusal->error);
	return r;
}

/* The CPUs that the item had before the batch, as far as they suit its new request. */
static struct cw_cpuset cpus_before(const struct cw_allocator *allocator,
				    const struct cw_batch_item *item)
{
	const struct cw_container_info *info = item->container;
	const struct cw_assignment *before =
		cw_transaction_saved(allocator, item->former_name ?: &info->identity);

	if (!before || before->idles_siblings != cw_container_idles_siblings(info))
		return (struct cw_cpuset){ 0 };
	return cw_cpuset_is_empty(&info->demand.cpuset)
		       ? before->cpus
		       : cw_cpuset_and(&before->cpus, &info->demand.cpuset);
}

/* Every item goes through a stage before any goes through the next. */
enum stage {
	UNCHANGED_KEEP,
	NAMED_KEEP,
	NAMED_TAKE,
	RESIZED_KEEP,
	COUNTED_RECLAIM,
	COUNTED_SHRINK,
	COUNTED_TAKE,
	STAGE_COUNT,
};

static void keep(struct cw_allocator *allocator, const struct cw_batch_item *item)
{
	struct cw_cpuset cpus = cpus_before(allocator, item);

	/* After a crash the source's record can be ahead of the checkpoint. */
	if (fits(item->container, &item->former_cpus) &&
	    cw_cpuset_count(&cpus) > cw_cpus_asked(item->container))
		cpus = cw_cpuset_and(&cpus, &item->former_cpus);
	cpus = unheld(allocator, item->container, &cpus);
	if (!cw_cpuset_is_empty(&cpus))
		assign(allocator, item->container, &cpus);
}

static int take(struct cw_allocator *allocator, struct cw_batch_item *item,
		struct cw_refusal *refusal)
{
	struct cw_error shortage = { "" };
	int r;

	/* Until all that runs is known, nobody can tell which CPUs are free. */
	if (!allocator->is_synced || has_all(allocator, item->container))
		return 0;
	r = complete(allocator, item->container, refusal);
	if (r < 0 && item->may_wait)
		item->outcome.shortage = cw_refusal_text(refusal);
	if (r == 0 || item->may_wait)
		return 0;
	if (r == -EPERM && item->has_cgroup)
		return r;

	/* It cannot grow in place, so try elsewhere. Only a stopped hold may move. */
	release(allocator, &item->container->identity);
	/* If too few are free, keep the first message, which does not call its own CPUs free. */
	if (r == -ENOSPC)
		shortage = refusal->error;
	r = complete(allocator, item->container, refusal);
	if (r == -ENOSPC && *shortage.message)
		refusal->error = shortage;
	if (r < 0 || !item->has_cgroup)
		return r;
	refusal->reason = CW_REFUSAL_INFEASIBLE;
	return cw_fail(&refusal->error, -EBUSY,
		       "it runs, and cannot have that without leaving its CPUs: unpin it first");
}

static int take_stage(struct cw_allocator *allocator, struct cw_batch_item *item, enum stage stage,
		      struct cw_refusal *refusal)
{
	const struct cw_container_info *info = item->container;
	const struct cw_assignment *has = cw_assignment_of(allocator, info);
	struct cw_cpuset before = cpus_before(allocator, item);
	bool is_named = !cw_cpuset_is_empty(&info->demand.cpuset);

	if (has_all(allocator, info))
		return 0;
	if (stage == (fits(info, &before) ? UNCHANGED_KEEP : is_named ? NAMED_KEEP : RESIZED_KEEP))
		keep(allocator, item);
	if (stage == (is_named ? NAMED_TAKE : COUNTED_RECLAIM))
		reclaim(allocator, info, &item->former_cpus,
			!allocator->is_synced || cw_hold_find(allocator, &info->identity));
	if (stage == (is_named ? NAMED_TAKE : COUNTED_TAKE) ||
	    (stage == COUNTED_SHRINK && has && cw_cpuset_count(&has->cpus) > cw_cpus_asked(info)))
		return take(allocator, item, refusal);
	return 0;
}

bool cw_item_concerns_hold(const struct cw_batch_item *item)
{
	return item->action == CW_ACTION_HOLD || item->action == CW_ACTION_RELEASE;
}

int cw_holds_decide(struct cw_allocator *allocator, struct cw_batch *batch,
		    struct cw_refusal *refusal)
{
	/* Release all before granting any, so that two holds can trade CPUs or names. */
	cw_batch_foreach(item, batch)
		if (cw_item_concerns_hold(item))
			release(allocator, item->former_name ?: &item->container->identity);

	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		cw_batch_foreach(item, batch) {
			int r = item->action == CW_ACTION_HOLD
					? take_stage(allocator, item, stage, refusal)
					: 0;

			if (r < 0) {
				batch->refused = item;
				return r;
			}
		}
	return 0;
}

static void drop(struct cw_allocator *allocator, struct cw_hold *hold)
{
	struct cw_hold *end = allocator->holds + --allocator->hold_count;

	memmove(hold, hold + 1, (size_t)(end - hold) * sizeof(*hold));
}

/* The list stays oldest first, which is the order in which holds are offered CPUs. */
void cw_holds_confirm(struct cw_allocator *allocator, const struct cw_batch *batch)
{
	cw_batch_foreach(item, batch) {
		size_t i = index_of(allocator, item->former_name ?: &item->container->identity);

		if (i < allocator->hold_count &&
		    (item->action == CW_ACTION_RELEASE || item->former_name))
			drop(allocator, &allocator->holds[i]);
	}
	cw_batch_foreach(item, batch) {
		size_t i = index_of(allocator, &item->container->identity);

		if (item->action != CW_ACTION_HOLD)
			continue;
		allocator->hold_count += i == allocator->hold_count;
		allocator->holds[i] = (struct cw_hold){ *item->container, item->former_cpus,
							.outcome = item->outcome };
	}
}

static bool awaits_retry(const struct cw_allocator *allocator, const struct cw_hold *hold)
{
	const struct cw_allocator_entry *entry;

	TAILQ_FOREACH(entry, &allocator->entries, link)
		if (entry->allocation.awaits_retry &&
		    cw_identity_is_same_owner(&entry->allocation.info.identity,
					      &hold->info.identity))
			return true;
	return false;
}

static bool is_due(const struct cw_allocator *allocator, const struct cw_hold *hold)
{
	const struct cw_choices *choices = allocator->machine.choices;

	/* It may have been refused to protect a unit whose settings have not been read yet. */
	if (choices && choices->is_partial && cw_cpuset_is_empty(&hold->former_cpus))
		return false;
	return !has_all(allocator, &hold->info) && !awaits_retry(allocator, hold);
}

/*
 * A hold that has only some of its CPUs waits for the same ones to return. While it runs,
 * make_up_missing_cpus() also gives it others, like any owner.
 */
void cw_holds_make_up(struct cw_allocator *allocator)
{
	foreach_hold(hold, allocator)
		if (is_due(allocator, hold))
			reclaim(allocator, &hold->info,
				cw_cpuset_is_empty(&hold->info.demand.cpuset)
					? &hold->former_cpus
					: &hold->info.demand.cpuset,
				fits(&hold->info, &hold->former_cpus));

	foreach_hold(hold, allocator) {
		struct cw_refusal refusal = { 0 };
		struct cw_error text;

		if (!is_due(allocator, hold) || cw_assignment_of(allocator, &hold->info) ||
		    complete(allocator, &hold->info, &refusal) == 0)
			continue;
		text = cw_refusal_text(&refusal);
		hold->has_changed |= strcmp(text.message, hold->outcome.shortage.message) != 0;
		hold->outcome.shortage = text;
	}
}

void cw_holds_update(struct cw_allocator *allocator)
{
	foreach_hold(hold, allocator) {
		struct cw_holding now = hold->outcome;

		cw_update_outcome(allocator, &hold->info, &now);
		if (fits(&hold->info, &now.cpus.own))
			hold->former_cpus = now.cpus.own;
		hold->has_changed |= memcmp(&now.cpus, &hold->outcome.cpus, sizeof(now.cpus)) != 0;
		hold->outcome = now;
	}
}

const struct cw_hold *cw_allocator_take_changed_hold(struct cw_allocator *allocator)
{
	foreach_hold(hold, allocator)
		if (CW_TAKE(hold->has_changed, false))
			return hold;
	return NULL;
}

bool cw_allocator_has_waiting_hold(const struct cw_allocator *allocator)
{
	foreach_hold(hold, allocator)
		if (cw_cpuset_is_empty(&hold->outcome.cpus.own))
			return true;
	return false;
}
