#include "policy/candidates.h"
#include "policy/take.h"

struct packing {
	struct cw_candidates pool;
	struct cw_cpuset *taken;
	int need;
};

/* Takes the lowest of `cpus`, until nothing is needed. */
static void take_cpus(struct packing *packing, const struct cw_cpuset *cpus)
{
	cw_cpuset_foreach(cpu, cpus) {
		if (packing->need == 0)
			return;
		cw_candidates_remove(&packing->pool, cpu);
		cw_cpuset_add(packing->taken, cpu);
		packing->need--;
	}
}

static bool is_whole(const struct cw_candidates *pool, enum cw_level level, int group)
{
	int left = pool->count[level][group];

	/*
	 * Kubelet measures sockets and cores against the average alone. Where sizes differ, it then
	 * mistakes a partly used one for free, and hands out CPUs that have an owner.
	 */
	if (left != pool->layout->groups[level][group].size)
		return false;
	return level == CW_LEVEL_NODE || level == CW_LEVEL_L3 ||
	       left == cw_layout_average_size(pool->layout, level);
}

static void take_whole_groups(struct packing *packing, enum cw_level level)
{
	struct cw_group_list list;

	if (packing->need == 0)
		return;
	cw_candidates_list(&packing->pool, level, &list);
	for (int i = 0; i < list.length; i++) {
		int index = list.groups[i];
		const struct cw_cpu_group *group = &packing->pool.layout->groups[level][index];

		if (group->size <= packing->need && is_whole(&packing->pool, level, index))
			take_cpus(packing, &group->cpus);
	}
}

/* Takes the lowest cores of one L3, but only if they are exactly what is needed. */
static void take_rest_from_l3(struct packing *packing, int l3)
{
	const struct cw_layout *layout = packing->pool.layout;
	struct cw_cpuset cpus = cw_candidates_group_cpus(&packing->pool, CW_LEVEL_L3, l3);
	int threads = cw_layout_average_size(layout, CW_LEVEL_CORE);
	int cores_wanted = (packing->need + threads - 1) / threads;
	struct cw_cpuset cores = { 0 }, offer = { 0 };
	int surplus;

	cw_cpuset_foreach(cpu, &cpus)
		cw_cpuset_add(&cores, layout->group_of[CW_LEVEL_CORE][cpu]);
	cw_cpuset_foreach(core, &cores) {
		if (cores_wanted-- == 0)
			break;
		cpus = cw_candidates_group_cpus(&packing->pool, CW_LEVEL_CORE, core);
		offer = cw_cpuset_or(&offer, &cpus);
	}

	/* An odd request may leave one thread over, and no more even where cores have four. */
	surplus = cw_cpuset_count(&offer) - packing->need;
	if (surplus == 0 || (surplus == 1 && packing->need % 2 == 1 && threads > 1))
		take_cpus(packing, &offer);
}

static void take_by_l3(struct packing *packing)
{
	struct cw_group_list list;

	/* The list is sorted before the whole caches are taken, and keeps that order. */
	cw_candidates_list(&packing->pool, CW_LEVEL_L3, &list);
	if (packing->need >= cw_layout_average_size(packing->pool.layout, CW_LEVEL_L3))
		take_whole_groups(packing, CW_LEVEL_L3);
	for (int i = 0; i < list.length && packing->need > 0; i++)
		take_rest_from_l3(packing, list.groups[i]);
}

static void take_single_cpus(struct packing *packing, enum cw_level level)
{
	struct cw_group_list list;

	if (packing->need == 0)
		return;
	cw_candidates_list(&packing->pool, level, &list);
	for (int i = 0; i < list.length && packing->need > 0; i++) {
		struct cw_cpuset cpus =
			cw_candidates_group_cpus(&packing->pool, level, list.groups[i]);

		take_cpus(packing, &cpus);
	}
}

void cw_take_packed(const struct cw_policy *policy, const struct cw_cpuset *pool, int count,
		    struct cw_cpuset *taken)
{
	struct packing packing;

	cw_candidates_init(&packing.pool, &policy->layout, pool);
	packing.taken = taken;
	packing.need = count;

	take_whole_groups(&packing, cw_outer_level(&policy->layout));
	take_whole_groups(&packing, cw_inner_level(&policy->layout));
	if (policy->config.prefer_align_cpus_by_uncorecache)
		take_by_l3(&packing);
	if (policy->config.distribute_cpus_across_cores) {
		take_single_cpus(&packing, CW_LEVEL_SOCKET);
		return;
	}
	take_whole_groups(&packing, CW_LEVEL_CORE);
	take_single_cpus(&packing, CW_LEVEL_CORE);
}
