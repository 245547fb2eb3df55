/* Finds the best node mask of a given size without listing the masks. */
#pragma once

#include "policy/node_rule.h"

/* With more nodes than this, a search that has to backtrack may give up. */
#define CW_SEARCH_EXACT_NODES 20

struct cw_node_query {
	const struct cw_layout *layout;
	const struct cw_node_rule *rules; /* the mask must obey them all */
	int rule_count;
	int size;
	bool closest; /* rank masks by their sum of distances first, and only then by their value */
};

/* Returns 0, -ENOENT if no mask obeys, or -E2BIG if it gave up. */
int cw_node_search(const struct cw_node_query *query, uint64_t *nodes);
