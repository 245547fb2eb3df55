#include "enforce/internal.h"

const char *cw_mode_name(enum cw_mode mode)
{
	static const char *const names[CW_MODE_COUNT] = { "enforcing", "observing", "paused" };

	return names[mode];
}

static enum cw_mode mode_of(const struct cw_enforcer *enforcer)
{
	if (enforcer->config.observe)
		return CW_MODE_OBSERVING;
	return enforcer->paused ? CW_MODE_PAUSED : CW_MODE_ENFORCING;
}

const char *cw_placement_name(enum cw_placement placement)
{
	static const char *const names[CW_PLACEMENT_COUNT] = { "shared", "exclusive", "unplaced",
							       "unidentified" };

	return names[placement];
}

static enum cw_placement placement_of(const struct cw_container *container)
{
	if (container->exclusive)
		return CW_PLACEMENT_EXCLUSIVE;
	if (container->info.unidentified)
		return CW_PLACEMENT_UNIDENTIFIED;
	if (cw_enforcer_manages_cpus(container->enforcer) && cw_demand(&container->info) > 0)
		return CW_PLACEMENT_UNPLACED;
	return CW_PLACEMENT_SHARED;
}

struct cw_cpuset cw_enforcer_exclusive(const struct cw_enforcer *enforcer)
{
	struct cw_cpuset reserved = cw_ledger_reserved(enforcer->config.ledger);
	struct cw_cpuset shared = cw_shared_set(enforcer);
	struct cw_cpuset not_exclusive = cw_cpuset_or(&reserved, &shared);

	return cw_cpuset_minus(&enforcer->online, &not_exclusive);
}

bool cw_enforcer_identify(const struct cw_enforcer *enforcer, uint64_t cgroup_id,
			  struct cw_identity *identity)
{
	const struct cw_container *container = cw_container_find(enforcer, cgroup_id);

	if (container)
		*identity = container->info.identity;
	return container;
}

struct cw_snapshot *cw_enforcer_snapshot(const struct cw_enforcer *enforcer)
{
	const struct cw_ledger *ledger = enforcer->config.ledger;
	const struct cw_container *container;
	struct cw_snapshot *snapshot = malloc(
		sizeof(*snapshot) + enforcer->container_count * sizeof(snapshot->containers[0]));

	if (!snapshot)
		return NULL;
	*snapshot = (struct cw_snapshot){
		.policy = cw_ledger_config(ledger)->cpu_policy,
		.mode = mode_of(enforcer),
		.following = enforcer->followed,
		.watching_writes = enforcer->watch.fd >= 0,
		.reserved = cw_ledger_reserved(ledger),
		.shared = cw_shared_set(enforcer),
		.exclusive = cw_enforcer_exclusive(enforcer),
		.counters = enforcer->counters,
	};
	snapshot->counters.writes_dropped = enforcer->watch.dropped;

	TAILQ_FOREACH(container, &enforcer->containers, link) {
		struct cw_container_view *view = &snapshot->containers[snapshot->container_count++];

		view->identity = container->info.identity;
		view->qos = container->info.qos;
		view->placement = placement_of(container);
		view->cpus = container->wanted;
		view->missing_cpus = cw_missing_cpus(container);
		view->losses = cw_losses_of(container);
		view->is_verified = container->settled;
		view->conflicts = container->conflicts;
		view->cgroup_id = container->id;
		view->revision = container->revision;
		(void)cw_text_copy(view->cgroup, sizeof(view->cgroup), container->info.cgroup);
	}
	return snapshot;
}
