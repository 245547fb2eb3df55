#include "policy/node_rule.h"

#include <limits.h>
#include <sys/param.h>

/* Stays negative when any worth is added. */
#define IMPOSSIBLE (INT_MIN / 2)

void cw_node_rule_add(struct cw_node_rule *rule, uint64_t nodes, int worth)
{
	int i = rule->group_count++;

	for (; i > 0 && rule->groups[i - 1].worth < worth; i--)
		rule->groups[i] = rule->groups[i - 1];
	rule->groups[i] = (struct cw_node_group){ nodes, worth };
}

int cw_node_rule_reach(const struct cw_node_rule *rule, const struct cw_partial_mask *mask)
{
	int worth = 0, slots = mask->slots;

	for (int i = 0; i < rule->group_count; i++) {
		const struct cw_node_group *group = &rule->groups[i];

		if (group->nodes & mask->chosen) {
			worth += group->worth;
		} else if (slots > 0 && group->nodes & mask->open) {
			worth += group->worth;
			slots--;
		}
	}
	return worth;
}

int cw_node_rule_narrowest(const struct cw_node_rule *rule)
{
	int worth = 0;

	for (int i = 0; i < rule->group_count; i++) {
		worth += rule->groups[i].worth;
		if (worth >= rule->demand)
			return i + 1;
	}
	return 0;
}

static int reach_within(const struct cw_node_rule *rule, uint64_t chosen, uint64_t open, int slots)
{
	if (__builtin_popcountll(open) < slots)
		return IMPOSSIBLE;
	return cw_node_rule_reach(rule, &(struct cw_partial_mask){ chosen, open, slots });
}

/* A knapsack over sockets: best[s][n] is the most that n more nodes on s more sockets can reach. */
static int reach_with_new_sockets(const struct cw_node_rule *rule, const struct cw_layout *layout,
				  const struct cw_partial_mask *mask, uint64_t entered, int sockets)
{
	int best[CW_MAX_NODES + 1][CW_MAX_NODES + 1];

	for (int n = 0; n <= mask->slots; n++) {
		best[0][n] = reach_within(rule, mask->chosen, mask->open & entered, n);
		for (int s = 1; s <= sockets; s++)
			best[s][n] = IMPOSSIBLE;
	}

	for (int socket = 0; socket < layout->group_count[CW_LEVEL_SOCKET]; socket++) {
		uint64_t open = mask->open & layout->socket_nodes[socket] & ~entered;
		int most = __builtin_popcountll(open), worth[CW_MAX_NODES + 1];

		for (int n = 1; n <= most; n++)
			worth[n] = reach_within(rule, 0, open, n);
		for (int s = sockets; s > 0; s--)
			for (int here = 1; here <= most; here++)
				for (int n = here; n <= mask->slots; n++)
					best[s][n] = MAX(best[s][n],
							 best[s - 1][n - here] + worth[here]);
	}
	return best[sockets][mask->slots];
}

bool cw_node_rule_allows(const struct cw_node_rule *rule, const struct cw_layout *layout,
			 const struct cw_partial_mask *mask, long *work)
{
	int sockets_left = rule->sockets;
	uint64_t entered = 0;

	*work += rule->group_count;
	if (cw_node_rule_reach(rule, mask) < rule->demand)
		return false;
	if (rule->sockets == 0)
		return true;

	for (int socket = 0; socket < layout->group_count[CW_LEVEL_SOCKET]; socket++) {
		if (layout->socket_nodes[socket] & mask->chosen) {
			entered |= layout->socket_nodes[socket];
			sockets_left--;
		}
	}
	if (sockets_left < 0 || sockets_left > mask->slots)
		return false;
	if (sockets_left == 0)
		return reach_within(rule, mask->chosen, mask->open & entered, mask->slots) >=
		       rule->demand;

	*work += rule->group_count * (sockets_left + 1) * mask->slots;
	return reach_with_new_sockets(rule, layout, mask, entered, sockets_left) >= rule->demand;
}
