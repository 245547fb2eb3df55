#include "policy/draft.h"

#include <string.h>

struct cw_assignment *cw_draft_find(const struct cw_draft *draft, const char *container)
{
	for (size_t i = 0; i < draft->count; i++)
		if (strcmp(draft->entries[i].container, container) == 0)
			return &draft->entries[i];
	return NULL;
}

int cw_draft_demand(const struct cw_draft *draft, const struct cw_container_spec *container)
{
	if (draft->policy->config.cpu_policy == CW_CPU_POLICY_NONE)
		return 0;
	return cw_pod_demand(draft->pod, container);
}

int cw_draft_cost(const struct cw_draft *draft, bool idles_siblings)
{
	return idles_siblings ? cw_layout_average_size(&draft->policy->layout, CW_LEVEL_CORE) : 1;
}

struct cw_cpuset cw_held_by(const struct cw_policy *policy, const struct cw_assignment *assignment)
{
	struct cw_cpuset online;

	if (!assignment->idles_siblings)
		return assignment->cpus;
	online = cw_cpuset_and(&assignment->cpus, &policy->layout.topology.online);
	return cw_layout_widen(&policy->layout, CW_LEVEL_CORE, &online);
}

static struct cw_cpuset held_by_entries(const struct cw_draft *draft, bool with_init)
{
	struct cw_cpuset held = { 0 };

	for (size_t i = 0; i < draft->count; i++) {
		struct cw_cpuset its = cw_held_by(draft->policy, &draft->entries[i]);

		if (with_init || draft->entries[i].kind != CW_CONTAINER_INIT)
			held = cw_cpuset_or(&held, &its);
	}
	return held;
}

struct cw_cpuset cw_draft_held(const struct cw_draft *draft)
{
	return held_by_entries(draft, true);
}

struct cw_cpuset cw_draft_reusable(const struct cw_draft *draft)
{
	struct cw_cpuset held = cw_draft_held(draft), in_use = held_by_entries(draft, false);

	return cw_cpuset_minus(&held, &in_use);
}

struct cw_cpuset cw_draft_available(const struct cw_draft *draft)
{
	struct cw_cpuset held = cw_draft_held(draft);

	return cw_cpuset_minus(&draft->usable, &held);
}

void cw_draft_keep_to_nodes(struct cw_draft *draft, uint64_t nodes)
{
	struct cw_cpuset near = cw_layout_cpus_of_nodes(&draft->policy->layout, nodes);
	bool idles_siblings = false;

	for (size_t i = 0; i < draft->pod->container_count; i++)
		idles_siblings |= draft->pod->containers[i].idles_siblings;
	if (idles_siblings && draft->policy->config.topology_policy >= CW_TOPOLOGY_RESTRICTED)
		draft->usable = cw_cpuset_and(&draft->usable, &near);
}

void cw_draft_keep_within(struct cw_draft *draft, const struct cw_cpuset *cpus)
{
	struct cw_cpuset barred = cw_cpuset_minus(&draft->usable, cpus);

	if (draft->policy->config.full_pcpus_only)
		barred = cw_layout_widen(&draft->policy->layout, CW_LEVEL_CORE, &barred);
	draft->usable = cw_cpuset_minus(&draft->usable, &barred);
}
