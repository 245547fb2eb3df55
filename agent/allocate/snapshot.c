/* Says how each container is placed, for reports. */
#include "allocate/targets.h"
#include "allocate/tuning.h"

static enum cw_placement placement_of(const struct cw_allocator *allocator,
				      const struct cw_allocation *allocation)
{
	if (cw_target_is_owner(&allocation->target))
		return CW_PLACEMENT_EXCLUSIVE;
	if (allocation->info.why_unmanaged)
		return CW_PLACEMENT_UNMANAGED;
	if (allocation->info.unidentified)
		return CW_PLACEMENT_UNIDENTIFIED;
	if (cw_allocator_is_static(allocator) && cw_cpus_asked(&allocation->info) > 0)
		return CW_PLACEMENT_UNPLACED;
	return CW_PLACEMENT_SHARED;
}

static void describe_owner(const struct cw_allocator *allocator,
			   const struct cw_allocation *allocation, struct cw_owner_view *view)
{
	const struct cw_container_info *info = &allocation->info;

	view->start = allocation->start;
	view->cpus = cw_cpus_of_owner(allocator, info);
	view->tuning = cw_tuning_in_force(allocator, info);
	if (cw_uses_shared_cpus(info, &view->tuning))
		view->cpus.mixed = cw_target_cpus(&(struct cw_target){ .uses_shared = true },
						  &allocator->pools);
	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++)
		view->refusals[tunable] =
			cw_why_not_tuned(allocator, info, tunable, &view->rule_refusal);
}

static struct cw_container_view view_of(const struct cw_allocator *allocator,
					const struct cw_allocator_entry *entry)
{
	struct cw_container_view view = {
		.info = &entry->allocation.info,
		.placement = placement_of(allocator, &entry->allocation),
		.missing_cpus = cw_missing_cpus(&entry->allocation),
		.status.cgroup_id = entry->allocation.target.cgroup_id,
	};

	if (view.placement == CW_PLACEMENT_UNMANAGED)
		view.reason = view.info->why_unmanaged;
	else if (view.missing_cpus && entry->is_owed_growth)
		view.reason = entry->refusal;
	else if (view.placement == CW_PLACEMENT_UNPLACED)
		view.reason = cw_allocator_follows(allocator) ? "kubelet has given it none"
							      : entry->refusal;
	return view;
}

/* The owners' views follow the containers', in the same block. */
static size_t size_of_snapshot(const struct cw_allocator *allocator)
{
	size_t size = sizeof(struct cw_snapshot) +
		      allocator->entry_count * sizeof(struct cw_container_view);
	const struct cw_allocator_entry *entry;

	TAILQ_FOREACH(entry, &allocator->entries, link)
		if (cw_target_is_owner(&entry->allocation.target))
			size += sizeof(struct cw_owner_view);
	return size;
}

struct cw_snapshot *cw_allocator_snapshot(const struct cw_allocator *allocator)
{
	struct cw_cpuset reservation = cw_ledger_reservation(allocator->ledger);
	const struct cw_allocator_entry *entry;
	struct cw_snapshot *snapshot = malloc(size_of_snapshot(allocator));
	struct cw_owner_view *owners;

	if (!snapshot)
		return NULL;
	*snapshot = (struct cw_snapshot){
		.policy = cw_ledger_config(allocator->ledger)->cpu_policy,
		.following = cw_allocator_follows(allocator),
		.reserved = allocator->pools.reserved,
		.reserved_waiting = cw_cpuset_minus(&reservation, &allocator->pools.reserved),
		.shared = allocator->pools.shared,
		.exclusive = cw_pools_exclusive(&allocator->pools),
		.isolated = allocator->pools.isolated,
		.mixed = allocator->pools.mixed,
		.pinning_requests = allocator->pinning_requests,
		.pinning_errors = allocator->pinning_errors,
	};
	owners = (void *)&snapshot->containers[allocator->entry_count];
	TAILQ_FOREACH(entry, &allocator->entries, link) {
		struct cw_container_view *view = &snapshot->containers[snapshot->container_count++];

		*view = view_of(allocator, entry);
		if (view->placement != CW_PLACEMENT_EXCLUSIVE)
			continue;
		describe_owner(allocator, &entry->allocation, owners);
		view->owner = owners++;
	}
	return snapshot;
}
