/* Says how each container is placed, for reports. */
#include "allocate/targets.h"
#include "allocate/unmanaged.h"

static enum cw_placement placement_of(const struct cw_allocator *allocator,
				      const struct cw_allocation *allocation)
{
	if (cw_target_is_owner(&allocation->target))
		return CW_PLACEMENT_EXCLUSIVE;
	if (cw_why_unmanaged(allocator, &allocation->info))
		return CW_PLACEMENT_UNMANAGED;
	if (allocation->info.unidentified)
		return CW_PLACEMENT_UNIDENTIFIED;
	if (cw_allocator_pins_cpus(allocator) && cw_demand(&allocation->info) > 0)
		return CW_PLACEMENT_UNPLACED;
	return CW_PLACEMENT_SHARED;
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
		view.reason = cw_why_unmanaged(allocator, view.info);
	else if (view.placement == CW_PLACEMENT_UNPLACED)
		view.reason =
			allocator->is_following ? "kubelet has given it none" : entry->refusal;
	return view;
}

struct cw_snapshot *cw_allocator_snapshot(const struct cw_allocator *allocator)
{
	struct cw_cpuset reservation = cw_ledger_reservation(allocator->ledger);
	const struct cw_allocator_entry *entry;
	struct cw_snapshot *snapshot = malloc(
		sizeof(*snapshot) + allocator->entry_count * sizeof(snapshot->containers[0]));

	if (!snapshot)
		return NULL;
	*snapshot = (struct cw_snapshot){
		.policy = cw_ledger_config(allocator->ledger)->cpu_policy,
		.following = allocator->is_following,
		.reserved = allocator->pools.reserved,
		.reserved_waiting = cw_cpuset_minus(&reservation, &allocator->pools.reserved),
		.shared = allocator->pools.shared,
		.exclusive = cw_pools_exclusive(&allocator->pools),
		.isolated = allocator->pools.isolated,
		.pinning_requests = allocator->pinning_requests,
		.pinning_errors = allocator->pinning_errors,
	};
	TAILQ_FOREACH(entry, &allocator->entries, link)
		snapshot->containers[snapshot->container_count++] = view_of(allocator, entry);
	return snapshot;
}
