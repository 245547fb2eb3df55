#include "policy/hints.h"

/* More than all CPUs together, so that a mask without an anchor's node cannot meet the demand. */
#define ANCHOR_WORTH (CW_MAX_CPUS + 1)

/* The fewest nodes that would hold `count` CPUs on an idle machine. */
static int ideal_width(const struct cw_layout *layout, int64_t count)
{
	struct cw_node_rule idle = { .demand = count };

	for (int node = 0; node < layout->group_count[CW_LEVEL_NODE]; node++)
		cw_node_rule_add(&idle, CW_NODE_BIT(node),
				 layout->groups[CW_LEVEL_NODE][node].size);
	return cw_node_rule_narrowest(&idle) ?: idle.group_count;
}

void cw_hints_for_cpus(struct cw_hints *hints, const struct cw_policy *policy,
		       const struct cw_cpuset *pool, const struct cw_cpuset *anchor, int64_t count)
{
	const struct cw_layout *layout = &policy->layout;
	uint64_t anchored = cw_layout_nodes_of_cpus(layout, anchor);
	int node_count = layout->group_count[CW_LEVEL_NODE];

	*hints = (struct cw_hints){
		.rule.demand = count,
		.preferred_width = ideal_width(layout, count),
	};
	for (int node = 0; node < node_count; node++) {
		struct cw_cpuset here = cw_layout_on_node(layout, node, pool);
		int bonus = anchored & CW_NODE_BIT(node) ? ANCHOR_WORTH : 0;

		cw_node_rule_add(&hints->rule, CW_NODE_BIT(node), cw_cpuset_count(&here) + bonus);
		hints->rule.demand += bonus;
	}

	if (policy->config.align_by_socket) {
		int per_socket = node_count / layout->group_count[CW_LEVEL_SOCKET];

		hints->preferred_sockets = (hints->preferred_width + per_socket - 1) / per_socket;
	}
}

void cw_hints_add_device(struct cw_hints *hints, const struct cw_layout *layout, uint64_t node_ids)
{
	struct cw_node_rule *rule = &hints->rule;
	uint64_t near = 0;

	for (int node = 0; node < layout->group_count[CW_LEVEL_NODE]; node++)
		if (node_ids & CW_NODE_BIT(layout->groups[CW_LEVEL_NODE][node].id))
			near |= CW_NODE_BIT(node);
	if (near == 0 || near == cw_layout_all_nodes(layout))
		return;

	/*
	 * Devices hang from a tree, so if two devices' sets of nodes overlap, one set contains the
	 * other. A node of the smaller set is near both devices.
	 */
	for (int i = 0; i < rule->group_count; i++) {
		if (rule->groups[i].nodes & near) {
			rule->groups[i].nodes &= near;
			return;
		}
	}
	cw_node_rule_add(rule, near, 1);
	rule->demand++;
	hints->preferred_width++;
}
