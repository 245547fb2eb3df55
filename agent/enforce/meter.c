#include "enforce/meter.h"

struct cw_container *cw_owner_of(const struct cw_enforcer *enforcer, int cpu)
{
	return cw_container_find(enforcer, enforcer->cpus[cpu].owner_id);
}

static void publish(struct cw_enforcer *enforcer, int cpu, enum cw_pool pool,
		    struct cw_container *owner)
{
	struct cw_cpu_entry entry = { .pool = pool, .owner_cgroup_id = owner ? owner->id : 0 };
	struct cw_cpu_state *state = &enforcer->cpus[cpu];

	if (state->pool == pool && state->owner_id == entry.owner_cgroup_id)
		return;
	state->pool = pool;
	if (CW_TAKE(state->owner_id, entry.owner_cgroup_id) != entry.owner_cgroup_id)
		cw_meters_set_owner(cw_bpf_meters(enforcer->config.bpf), cpu,
				    enforcer->config.run_meters ? entry.owner_cgroup_id : 0);
	if (owner)
		cw_text_escape(entry.owner, sizeof(entry.owner), CW_NAME_OF(owner));
	cw_bpf_set_cpu(enforcer->config.bpf, cpu, &entry);
}

/* `peer` is the next CPU in the ring over which the owner's threads are spread, or -1. */
static void publish_peer(struct cw_enforcer *enforcer, int cpu, int peer)
{
	struct cw_cpu_state *state = &enforcer->cpus[cpu];

	if (state->spreads ? state->peer == peer : peer < 0)
		return;
	state->spreads = peer >= 0;
	state->peer = peer;
	cw_bpf_set_peer(enforcer->config.bpf, cpu, peer);
}

static int peer_of(const struct cw_container *owner, int cpu)
{
	const struct cw_cpuset *cpus = &owner->target.owned;
	int next = cw_cpuset_next(cpus, cpu);

	if (!owner->target.spreads_threads || cw_cpuset_count(cpus) < 2 ||
	    owner->enforcer->mode == CW_MODE_OBSERVING)
		return -1;
	return next >= 0 ? next : cw_cpuset_next(cpus, -1);
}

void cw_publish_owners(struct cw_enforcer *enforcer, bool only_stops)
{
	const struct cw_pools *pools = &enforcer->pools;
	struct cw_cpuset owned = { 0 };
	struct cw_container *container;

	/* A container may reuse the CPUs of an earlier one in its pod. The newest is the owner. */
	TAILQ_FOREACH_REVERSE(container, &enforcer->containers, cw_container_list, link) {
		struct cw_cpuset its;

		if (!cw_target_is_owner(&container->target))
			continue;
		its = cw_cpuset_minus(&container->target.owned, &owned);
		cw_cpuset_foreach(cpu, &its)
			publish(enforcer, cpu, CW_POOL_EXCLUSIVE,
				only_stops && enforcer->cpus[cpu].owner_id != container->id
					? NULL
					: container);
		owned = cw_cpuset_or(&owned, &its);
	}
	for (int cpu = 0; cpu < cw_bpf_meters(enforcer->config.bpf)->count; cpu++) {
		enum cw_pool pool = CW_POOL_EXCLUSIVE;

		if (!cw_cpuset_has(&pools->online, cpu))
			pool = CW_POOL_OFFLINE;
		else if (cw_cpuset_has(&pools->reserved, cpu))
			pool = CW_POOL_RESERVED;
		else if (cw_cpuset_has(&pools->shared, cpu))
			pool = CW_POOL_SHARED;
		if (!cw_cpuset_has(&owned, cpu))
			publish(enforcer, cpu, pool, NULL);
		container = enforcer->cpus[cpu].owner_id ? cw_owner_of(enforcer, cpu) : NULL;
		publish_peer(enforcer, cpu, container ? peer_of(container, cpu) : -1);
	}
}
