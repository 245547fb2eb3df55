/*
 * Kubelet takes one hint from each provider in every possible way, intersects them, and keeps the
 * best result. This reaches the same mask from the providers' rules.
 */
#include <limits.h>
#include <sys/param.h>

#include "policy/hints.h"
#include "policy/node_search.h"

static bool has_opinion(const struct cw_hints *hints)
{
	return hints->rule.group_count > 0;
}

/* A result is preferred only if it is itself a preferred hint of every provider. */
static int find_preferred(const struct cw_hints *hints, struct cw_node_query query, uint64_t *nodes)
{
	struct cw_node_rule rules[CW_PROVIDER_COUNT];

	query.rules = rules;
	for (const struct cw_hints *provider = hints; provider < hints + CW_PROVIDER_COUNT;
	     provider++) {
		bool by_width = query.size == provider->preferred_width;
		bool by_sockets =
			query.size > provider->preferred_width && provider->preferred_sockets;

		if (!has_opinion(provider))
			continue;
		if (!by_width && !by_sockets)
			return -ENOENT;
		rules[query.rule_count] = provider->rule;
		rules[query.rule_count++].sockets = by_width ? 0 : provider->preferred_sockets;
	}
	return cw_node_search(&query, nodes);
}

static int least_worth(const struct cw_node_rule *rule, uint64_t nodes)
{
	int least = INT_MAX;

	for (int i = 0; i < rule->group_count; i++)
		if (rule->groups[i].nodes & nodes)
			least = MIN(least, rule->groups[i].worth);
	return least;
}

/*
 * The rule for the masks that result from intersecting a CPU hint with a device hint. Such a mask
 * may leave a device out. The device hint then also has one of that device's nodes, so the CPU hint
 * must not have that node. Each device that is left out thus costs the free CPUs of its cheapest
 * node, and the total must not exceed the CPUs that there are to spare.
 */
static void intersect(const struct cw_node_rule *cpus, const struct cw_node_rule *devices,
		      struct cw_node_rule *both)
{
	struct cw_partial_mask all = { .chosen = UINT64_MAX };
	int64_t spare = cw_node_rule_reach(cpus, &all) - cpus->demand;

	*both = (struct cw_node_rule){ .demand = -spare };
	for (int i = 0; i < devices->group_count; i++) {
		int cost = least_worth(cpus, devices->groups[i].nodes);

		cw_node_rule_add(both, devices->groups[i].nodes, cost);
		both->demand += cost;
	}
}

/* If no result is preferred, kubelet wants one as wide as the most demanding provider needs. */
static int find_fallback(const struct cw_hints *hints, struct cw_node_query query, uint64_t *nodes)
{
	const struct cw_node_rule *cpus = &hints[CW_PROVIDER_CPUS].rule;
	const struct cw_node_rule *devices = &hints[CW_PROVIDER_DEVICES].rule;
	struct cw_node_rule rule = *cpus;

	/* With no CPUs to place or too few to give, the mask is of no consequence. */
	if (cw_node_rule_narrowest(cpus) == 0)
		return 0;
	if (has_opinion(&hints[CW_PROVIDER_DEVICES]))
		intersect(cpus, devices, &rule);

	query.rules = &rule;
	query.rule_count = 1;
	query.size = MAX(cw_node_rule_narrowest(cpus), cw_node_rule_narrowest(devices));
	return cw_node_search(&query, nodes);
}

int cw_hints_merge(const struct cw_policy *policy, const struct cw_hints hints[CW_PROVIDER_COUNT],
		   struct cw_affinity *best)
{
	bool single = policy->config.topology_policy == CW_TOPOLOGY_SINGLE_NUMA_NODE;
	int widest = single ? 1 : policy->layout.group_count[CW_LEVEL_NODE];
	struct cw_node_query query = {
		.layout = &policy->layout,
		.closest = policy->config.prefer_closest_numa_nodes && !single,
	};
	bool any_opinion = false;

	for (int provider = 0; provider < CW_PROVIDER_COUNT; provider++)
		any_opinion |= has_opinion(&hints[provider]);
	*best = (struct cw_affinity){ cw_layout_all_nodes(&policy->layout), .preferred = true };
	if (!any_opinion)
		return 0;

	for (query.size = 1; query.size <= widest; query.size++) {
		int r = find_preferred(hints, query, &best->nodes);

		if (r != -ENOENT)
			return r;
	}
	best->preferred = false;
	return find_fallback(hints, query, &best->nodes);
}
