/*
 * Nodes are decided from the highest down, "out" before "in", so masks come in ascending order.
 * A rule knows exactly whether a partial mask can still be finished: with one rule, the search goes
 * straight to the lowest mask and never backtracks.
 *
 * Finding the closest nodes is NP-hard (it contains the clique problem), so that is branch and
 * bound, with a limit on the work where the machine is too large to bound it.
 */
#include "policy/node_search.h"

#include <errno.h>

/* Roughly nodes looked at; some tens of milliseconds. */
#define WORK_LIMIT 3000000

struct distances {
	uint32_t between[CW_MAX_NODES][CW_MAX_NODES];
	int64_t to_nearest[CW_MAX_NODES][CW_MAX_NODES]; /* [node][n]: to its n nearest others */
	int64_t to_join[CW_MAX_NODES]; /* what a node adds to the sum among the chosen ones */
};

struct search {
	const struct cw_node_query *query;
	struct distances *distances; /* NULL unless the query asks for the closest nodes */
	long work;
	bool is_limited;
	uint64_t best;
	int64_t best_distance;
};

/* Keeps the `room` lowest values in ascending order, and returns the new length. */
static int insert_sorted(int64_t *values, int length, int room, int64_t value)
{
	int i = length;

	for (; i > 0 && values[i - 1] > value; i--)
		if (i < room)
			values[i] = values[i - 1];
	if (i < room)
		values[i] = value;
	return length < room ? length + 1 : room;
}

static void load_distances(struct distances *distances, const struct cw_layout *layout)
{
	const struct cw_cpu_group *nodes = layout->groups[CW_LEVEL_NODE];
	int count = layout->group_count[CW_LEVEL_NODE];

	for (int from = 0; from < count; from++) {
		const uint32_t *row = layout->topology.distances[nodes[from].id];
		int64_t *nearest = distances->to_nearest[from];
		int others = 0;

		for (int to = 0; to < count; to++) {
			distances->between[from][to] = row[nodes[to].id];
			if (to != from)
				others = insert_sorted(nearest + 1, others, count - 1,
						       row[nodes[to].id]);
		}
		nearest[0] = 0;
		for (int n = 1; n <= others; n++)
			nearest[n] += nearest[n - 1];
		distances->to_join[from] = row[nodes[from].id];
	}
}

/* `sign` is 1 when `node` is chosen, and -1 to undo that. Only lower nodes are still open. */
static void account(struct distances *distances, int node, int64_t sign)
{
	for (int other = 0; other < node; other++)
		distances->to_join[other] += sign * distances->between[node][other] +
					     sign * distances->between[other][node];
}

/*
 * A lower bound on the distance that `slots` more nodes will add: it assumes that each of them is
 * joined by its nearest neighbours.
 */
static int64_t least_to_add(const struct distances *distances, int open_count, int slots)
{
	int64_t cheapest[CW_MAX_NODES], sum = 0;
	int length = 0;

	for (int node = 0; node < open_count && slots > 0; node++)
		length = insert_sorted(cheapest, length, slots,
				       distances->to_join[node] +
					       distances->to_nearest[node][slots - 1]);
	for (int i = 0; i < length; i++)
		sum += cheapest[i];
	return sum;
}

static bool gave_up(const struct search *search)
{
	return search->is_limited && search->work > WORK_LIMIT;
}

static bool may_beat_best(struct search *search, const struct cw_partial_mask *mask,
			  int64_t distance)
{
	int open_count = __builtin_popcountll(mask->open);

	if (!search->best)
		return true;
	if (!search->distances)
		return false;
	search->work += open_count * (1 + mask->slots / 4);
	return distance + least_to_add(search->distances, open_count, mask->slots) <
	       search->best_distance;
}

static bool may_obey(struct search *search, const struct cw_partial_mask *mask)
{
	const struct cw_node_query *query = search->query;

	for (int i = 0; i < query->rule_count; i++)
		if (!cw_node_rule_allows(&query->rules[i], query->layout, mask, &search->work))
			return false;
	return true;
}

/* The open nodes are always the lowest ones. `distance` is the sum among the chosen. */
static void descend(struct search *search, struct cw_partial_mask mask, int64_t distance)
{
	int node = __builtin_popcountll(mask.open) - 1;

	if (node + 1 < mask.slots || gave_up(search) || !may_beat_best(search, &mask, distance) ||
	    !may_obey(search, &mask))
		return;
	if (mask.slots == 0) {
		search->best = mask.chosen;
		search->best_distance = distance;
		return;
	}

	mask.open >>= 1;
	descend(search, mask, distance);

	mask.chosen |= CW_NODE_BIT(node);
	mask.slots--;
	if (!search->distances) {
		descend(search, mask, 0);
		return;
	}
	account(search->distances, node, 1);
	descend(search, mask, distance + search->distances->to_join[node]);
	account(search->distances, node, -1);
}

int cw_node_search(const struct cw_node_query *query, uint64_t *nodes)
{
	struct cw_partial_mask start = { 0, cw_layout_all_nodes(query->layout), query->size };
	int node_count = query->layout->group_count[CW_LEVEL_NODE];
	struct search search = {
		.query = query,
		.is_limited = node_count > CW_SEARCH_EXACT_NODES &&
			      (query->closest || query->rule_count > 1),
	};
	struct distances distances;

	if (query->closest) {
		load_distances(&distances, query->layout);
		search.distances = &distances;
	}
	descend(&search, start, 0);
	if (gave_up(&search))
		return -E2BIG;
	if (!search.best)
		return -ENOENT;
	*nodes = search.best;
	return 0;
}
