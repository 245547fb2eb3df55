#include "policy/layout.h"

#include "base/cleanup.h"

static int group_id(const struct cw_cpu *cpu, enum cw_level level)
{
	const int ids[] = {
		[CW_LEVEL_NODE] = cpu->node,
		[CW_LEVEL_SOCKET] = cpu->socket,
		[CW_LEVEL_L3] = cpu->l3,
		[CW_LEVEL_CORE] = cpu->core,
	};

	return ids[level];
}

static int compare_ids(const void *a, const void *b)
{
	int left = *(const int *)a, right = *(const int *)b;

	return (left > right) - (left < right);
}

/* Lists the ids in use at a level, ascending, and returns how many there are. */
static int list_ids(const struct cw_topology *topology, enum cw_level level, int *ids)
{
	int count = 0, distinct = 1;

	cw_cpuset_foreach(cpu, &topology->online)
		ids[count++] = group_id(&topology->cpus[cpu], level);
	qsort(ids, count, sizeof(*ids), compare_ids);
	for (int i = 1; i < count; i++)
		if (ids[i] != ids[distinct - 1])
			ids[distinct++] = ids[i];
	return distinct;
}

static int index_level(struct cw_layout *layout, enum cw_level level)
{
	const struct cw_topology *topology = &layout->topology;
	int ids[CW_MAX_CPUS];
	int count = list_ids(topology, level, ids);
	struct cw_cpu_group *groups = calloc(count, sizeof(*groups));

	if (!groups)
		return -ENOMEM;
	cw_cpuset_foreach(cpu, &topology->online) {
		int id = group_id(&topology->cpus[cpu], level);
		int index = (int *)bsearch(&id, ids, count, sizeof(id), compare_ids) - ids;

		groups[index].id = id;
		groups[index].size++;
		cw_cpuset_add(&groups[index].cpus, cpu);
		layout->group_of[level][cpu] = index;
	}
	layout->groups[level] = groups;
	layout->group_count[level] = count;
	return 0;
}

int cw_layout_init(struct cw_layout *layout, const struct cw_topology *topology)
{
	layout->topology = *topology;
	layout->cpu_count = cw_cpuset_count(&topology->online);
	for (int level = 0; level < CW_LEVEL_COUNT; level++) {
		int r = index_level(layout, level);

		if (r < 0)
			return r;
	}
	cw_cpuset_foreach(cpu, &topology->online)
		layout->socket_nodes[layout->group_of[CW_LEVEL_SOCKET][cpu]] |=
			CW_NODE_BIT(layout->group_of[CW_LEVEL_NODE][cpu]);
	return 0;
}

void cw_layout_clear(struct cw_layout *layout)
{
	for (int level = 0; level < CW_LEVEL_COUNT; level++)
		cw_free(&layout->groups[level]);
}

struct cw_cpuset cw_layout_widen(const struct cw_layout *layout, enum cw_level level,
				 const struct cw_cpuset *cpus)
{
	const struct cw_cpu_group *groups = layout->groups[level];
	struct cw_cpuset wide = { 0 };

	cw_cpuset_foreach(cpu, cpus)
		if (!cw_cpuset_has(&wide, cpu))
			wide = cw_cpuset_or(&wide, &groups[layout->group_of[level][cpu]].cpus);
	return wide;
}

struct cw_cpuset cw_layout_cpus_of_nodes(const struct cw_layout *layout, uint64_t nodes)
{
	struct cw_cpuset cpus = { 0 };

	for (int node = 0; node < layout->group_count[CW_LEVEL_NODE]; node++)
		if (nodes & CW_NODE_BIT(node))
			cpus = cw_cpuset_or(&cpus, &layout->groups[CW_LEVEL_NODE][node].cpus);
	return cpus;
}

uint64_t cw_layout_nodes_of_cpus(const struct cw_layout *layout, const struct cw_cpuset *cpus)
{
	uint64_t nodes = 0;

	for (int node = 0; node < layout->group_count[CW_LEVEL_NODE]; node++)
		if (cw_cpuset_overlaps(cpus, &layout->groups[CW_LEVEL_NODE][node].cpus))
			nodes |= CW_NODE_BIT(node);
	return nodes;
}
