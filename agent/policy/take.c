#include "policy/take.h"

#include "policy/balance.h"
#include "policy/candidates.h"

static int divide_up(int dividend, int divisor)
{
	return (dividend + divisor - 1) / divisor;
}

/* Uses as few nodes as can give equal shares. */
static int split_over_fewest(const struct cw_layout *layout, const struct cw_balance *balance,
			     struct cw_shares *shares)
{
	int units = balance->wanted / balance->unit;
	int units_per_node = divide_up(divide_up(layout->cpu_count, balance->unit),
				       layout->group_count[CW_LEVEL_NODE]);
	int r = -ENOSPC;

	for (int members = divide_up(units, units_per_node);
	     members <= units && members <= balance->node_count && r == -ENOSPC; members++)
		r = cw_balance_split(balance, members, shares);
	return r;
}

/* Returns -ENOSPC, with nothing taken, if the request cannot be split evenly. */
static int take_across_nodes(const struct cw_policy *policy, const struct cw_cpuset *cpus,
			     int count, struct cw_cpuset *taken)
{
	struct cw_balance balance = { .unit = 1, .wanted = count };
	struct cw_group_list nodes;
	struct cw_shares shares;
	struct cw_candidates pool;
	int r;

	if (policy->config.full_pcpus_only)
		balance.unit = cw_layout_average_size(&policy->layout, CW_LEVEL_CORE);
	if (count % balance.unit != 0)
		return -ENOSPC;

	cw_candidates_init(&pool, &policy->layout, cpus);
	cw_candidates_list(&pool, CW_LEVEL_NODE, &nodes);
	balance.node_count = nodes.length;
	for (int i = 0; i < nodes.length; i++)
		balance.free[i] = pool.count[CW_LEVEL_NODE][nodes.groups[i]];
	r = split_over_fewest(&policy->layout, &balance, &shares);
	if (r < 0)
		return r;

	for (int i = 0; i < nodes.length; i++) {
		struct cw_cpuset left =
			cw_candidates_group_cpus(&pool, CW_LEVEL_NODE, nodes.groups[i]);

		if (shares.is_member[i])
			cw_take_packed(policy, &left, shares.each, taken);
		/* A unit at a time, as kubelet does: all at once would pack differently. */
		for (int unit = 0; unit < shares.extra_units[i]; unit++) {
			left = cw_cpuset_minus(&left, taken);
			cw_take_packed(policy, &left, balance.unit, taken);
		}
	}
	return 0;
}

int cw_take(const struct cw_policy *policy, const struct cw_cpuset *pool, int count,
	    struct cw_cpuset *taken)
{
	if (count == 0)
		return 0;
	if (policy->config.distribute_cpus_across_numa) {
		int r = take_across_nodes(policy, pool, count, taken);

		if (r != -ENOSPC)
			return r;
	}
	cw_take_packed(policy, pool, count, taken);
	return 0;
}
