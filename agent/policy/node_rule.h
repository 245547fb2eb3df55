/* A family of node masks, described by a rule because there can be 2^64 of them. */
#pragma once

#include "policy/layout.h"

/*
 * A mask obeys the rule if the groups that it touches are together worth at least `demand`. The
 * groups are disjoint.
 */
struct cw_node_rule {
	struct cw_node_group {
		uint64_t nodes;
		int worth;
	} groups[CW_MAX_NODES]; /* the most valuable first */
	int group_count;
	int64_t demand;
	int sockets; /* if not 0, the mask must touch exactly this many; needs one-node groups */
};

/* An unfinished mask: `chosen`, plus `slots` more nodes from `open`, which must have enough. */
struct cw_partial_mask {
	uint64_t chosen;
	uint64_t open;
	int slots;
};

void cw_node_rule_add(struct cw_node_rule *rule, uint64_t nodes, int worth);

/* The most that the finished mask can be worth, whatever its sockets. */
int cw_node_rule_reach(const struct cw_node_rule *rule, const struct cw_partial_mask *mask);

/* The fewest nodes that meet the demand, or 0 if even all the nodes together fall short. */
int cw_node_rule_narrowest(const struct cw_node_rule *rule);

/*
 * Whether the mask can be finished so that it obeys. The answer is exact. Adds a measure of the
 * effort to `work`.
 */
bool cw_node_rule_allows(const struct cw_node_rule *rule, const struct cw_layout *layout,
			 const struct cw_partial_mask *mask, long *work);
