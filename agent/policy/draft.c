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

struct cw_cpuset cw_draft_held(const struct cw_draft *draft)
{
	struct cw_cpuset held = { 0 };

	for (size_t i = 0; i < draft->count; i++)
		held = cw_cpuset_or(&held, &draft->entries[i].cpus);
	return held;
}

struct cw_cpuset cw_draft_reusable(const struct cw_draft *draft)
{
	struct cw_cpuset reusable = cw_draft_held(draft);

	for (size_t i = 0; i < draft->count; i++)
		if (draft->entries[i].kind != CW_CONTAINER_INIT)
			reusable = cw_cpuset_minus(&reusable, &draft->entries[i].cpus);
	return reusable;
}

struct cw_cpuset cw_draft_available(const struct cw_draft *draft)
{
	struct cw_cpuset held = cw_draft_held(draft);

	return cw_cpuset_minus(&draft->usable, &held);
}
