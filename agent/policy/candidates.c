#include "policy/candidates.h"

#include <stdlib.h>
#include <string.h>

void cw_candidates_init(struct cw_candidates *pool, const struct cw_layout *layout,
			const struct cw_cpuset *cpus)
{
	pool->layout = layout;
	pool->cpus = *cpus;
	for (int level = 0; level < CW_LEVEL_COUNT; level++)
		memset(pool->count[level], 0, layout->group_count[level] * sizeof(uint16_t));
	cw_cpuset_foreach(cpu, cpus)
		for (int level = 0; level < CW_LEVEL_COUNT; level++)
			pool->count[level][layout->group_of[level][cpu]]++;
}

void cw_candidates_remove(struct cw_candidates *pool, int cpu)
{
	cw_cpuset_remove(&pool->cpus, cpu);
	for (int level = 0; level < CW_LEVEL_COUNT; level++)
		pool->count[level][pool->layout->group_of[level][cpu]]--;
}

struct cw_cpuset cw_candidates_group_cpus(const struct cw_candidates *pool, enum cw_level level,
					  int group)
{
	return cw_cpuset_and(&pool->cpus, &pool->layout->groups[level][group].cpus);
}

enum cw_level cw_outer_level(const struct cw_layout *layout)
{
	if (layout->group_count[CW_LEVEL_SOCKET] >= layout->group_count[CW_LEVEL_NODE])
		return CW_LEVEL_NODE;
	return CW_LEVEL_SOCKET;
}

enum cw_level cw_inner_level(const struct cw_layout *layout)
{
	return cw_outer_level(layout) == CW_LEVEL_NODE ? CW_LEVEL_SOCKET : CW_LEVEL_NODE;
}

static enum cw_level parent_level(const struct cw_layout *layout, enum cw_level level)
{
	if (level == CW_LEVEL_CORE)
		return cw_inner_level(layout);
	return level == CW_LEVEL_L3 ? CW_LEVEL_NODE : cw_outer_level(layout);
}

static int compare_groups(const void *a, const void *b, void *counts)
{
	int left = *(const uint16_t *)a, right = *(const uint16_t *)b;
	const uint16_t *count = counts;

	return count[left] != count[right] ? count[left] - count[right] : left - right;
}

/* Appends the groups that `cpus` touches. A group that spans parents is listed only once. */
static void append_sorted(const struct cw_candidates *pool, enum cw_level level,
			  const struct cw_cpuset *cpus, bool *listed, struct cw_group_list *list)
{
	int start = list->length;

	cw_cpuset_foreach(cpu, cpus) {
		int group = pool->layout->group_of[level][cpu];

		if (!listed[group])
			list->groups[list->length++] = group;
		listed[group] = true;
	}
	qsort_r(list->groups + start, list->length - start, sizeof(list->groups[0]), compare_groups,
		(void *)pool->count[level]);
}

void cw_candidates_list(const struct cw_candidates *pool, enum cw_level level,
			struct cw_group_list *list)
{
	enum cw_level above = parent_level(pool->layout, level);
	bool listed[CW_MAX_CPUS] = { false };
	struct cw_group_list parents;

	list->length = 0;
	if (level == cw_outer_level(pool->layout)) {
		append_sorted(pool, level, &pool->cpus, listed, list);
		return;
	}

	cw_candidates_list(pool, above, &parents);
	for (int i = 0; i < parents.length; i++) {
		struct cw_cpuset cpus = cw_candidates_group_cpus(pool, above, parents.groups[i]);

		append_sorted(pool, level, &cpus, listed, list);
	}
}
