#include "model/target.h"

bool cw_pools_equal(const struct cw_pools *a, const struct cw_pools *b)
{
	return cw_cpuset_equal(&a->online, &b->online) &&
	       cw_cpuset_equal(&a->reserved, &b->reserved) &&
	       cw_cpuset_equal(&a->shared, &b->shared) &&
	       cw_cpuset_equal(&a->isolated, &b->isolated) && cw_cpuset_equal(&a->mixed, &b->mixed);
}

struct cw_cpuset cw_pools_exclusive(const struct cw_pools *pools)
{
	struct cw_cpuset others = cw_cpuset_or(&pools->reserved, &pools->shared);

	others = cw_cpuset_or(&others, &pools->isolated);
	return cw_cpuset_minus(&pools->online, &others);
}

bool cw_target_equal(const struct cw_target *a, const struct cw_target *b)
{
	return a->cgroup_id == b->cgroup_id && cw_cpuset_equal(&a->owned, &b->owned) &&
	       a->uses_shared == b->uses_shared && a->uses_reserved == b->uses_reserved &&
	       a->uses_mixed == b->uses_mixed && a->partition == b->partition &&
	       a->is_starting == b->is_starting && a->may_have_fewer == b->may_have_fewer &&
	       a->is_advisory == b->is_advisory && a->may_lag == b->may_lag &&
	       a->original == b->original && a->quota == b->quota &&
	       a->parent_has_quota == b->parent_has_quota && a->has_subgroup == b->has_subgroup &&
	       a->mems == b->mems && a->manager_has_mems == b->manager_has_mems &&
	       a->spreads_threads == b->spreads_threads &&
	       a->thread_rules_sum == b->thread_rules_sum &&
	       a->vcpus_per_core == b->vcpus_per_core && a->watches_tasks == b->watches_tasks &&
	       a->tasks_may_leave == b->tasks_may_leave &&
	       a->tasks_may_ask_for_reserved == b->tasks_may_ask_for_reserved;
}

struct cw_cpuset cw_target_cpus(const struct cw_target *target, const struct cw_pools *pools)
{
	struct cw_cpuset cpus = target->owned;

	if (target->uses_mixed)
		cpus = cw_cpuset_or(&cpus, &pools->mixed);
	if (target->uses_shared)
		cpus = cw_cpuset_or(&cpus, &pools->shared);
	if (target->uses_reserved ||
	    (target->uses_shared && !cw_cpuset_overlaps(&cpus, &pools->online)))
		cpus = cw_cpuset_or(&cpus, &pools->reserved);
	return cw_cpuset_and(&cpus, &pools->online);
}
