/* Checks the search against kubelet's way: list every hint, and merge every pair. */
#include <sys/param.h>

#include "policy/hints.h"
#include "support/random_machine.h"
#include "support/scenario.h"

#define MOST_NODES 10
#define MOST_NODES_WITH_DEVICES 7

struct request {
	struct cw_policy policy;
	struct cw_cpuset pool;
	struct cw_cpuset anchor;
	int count;
	uint64_t devices[4];
	int device_count;
};

struct hint_list {
	struct cw_affinity hints[1 << MOST_NODES];
	int length;
	int narrowest;
};

static int width(uint64_t nodes)
{
	return __builtin_popcountll(nodes);
}

static int node_id(const struct cw_layout *layout, int node)
{
	return layout->groups[CW_LEVEL_NODE][node].id;
}

static void append(struct hint_list *list, uint64_t nodes, bool preferred)
{
	list->narrowest = list->length ? MIN(list->narrowest, width(nodes)) : width(nodes);
	list->hints[list->length++] = (struct cw_affinity){ nodes, preferred };
}

static int sockets_touched(const struct cw_layout *layout, const struct cw_cpuset *cpus)
{
	int sockets = 0;

	for (int i = 0; i < layout->group_count[CW_LEVEL_SOCKET]; i++)
		sockets += cw_cpuset_overlaps(cpus, &layout->groups[CW_LEVEL_SOCKET][i].cpus);
	return sockets;
}

static void list_cpu_hints(const struct request *request, struct hint_list *list)
{
	const struct cw_layout *layout = &request->policy.layout;
	int ideal = layout->group_count[CW_LEVEL_NODE];
	int per_socket = ideal / layout->group_count[CW_LEVEL_SOCKET];

	for (uint64_t nodes = 1; nodes <= cw_layout_all_nodes(layout); nodes++) {
		struct cw_cpuset cpus = cw_layout_cpus_of_nodes(layout, nodes);
		struct cw_cpuset free = cw_cpuset_and(&cpus, &request->pool);

		if (cw_cpuset_count(&cpus) >= request->count)
			ideal = MIN(ideal, width(nodes));
		if (cw_cpuset_count(&free) >= request->count &&
		    cw_cpuset_is_subset(&request->anchor, &cpus))
			append(list, nodes, false);
	}
	for (struct cw_affinity *hint = list->hints; hint < list->hints + list->length; hint++) {
		struct cw_cpuset cpus = cw_layout_cpus_of_nodes(layout, hint->nodes);

		hint->preferred = width(hint->nodes) == ideal ||
				  (request->policy.config.align_by_socket &&
				   sockets_touched(layout, &cpus) == howmany(ideal, per_socket));
	}
}

static uint64_t node_ids(const struct cw_layout *layout, uint64_t nodes)
{
	uint64_t ids = 0;

	for (; nodes; nodes &= nodes - 1)
		ids |= CW_NODE_BIT(node_id(layout, __builtin_ctzll(nodes)));
	return ids;
}

static void list_device_hints(const struct request *request, struct hint_list *list)
{
	const struct cw_layout *layout = &request->policy.layout;
	uint64_t all = cw_layout_all_nodes(layout);
	bool any_is_local = false;

	for (int i = 0; i < request->device_count; i++)
		any_is_local |= request->devices[i] != node_ids(layout, all);
	for (uint64_t nodes = 1; nodes <= all && any_is_local; nodes++) {
		int reached = 0;

		for (int i = 0; i < request->device_count; i++)
			reached += !!(request->devices[i] & node_ids(layout, nodes));
		if (reached == request->device_count)
			append(list, nodes, false);
	}
	for (int i = 0; i < list->length; i++)
		list->hints[i].preferred = width(list->hints[i].nodes) == list->narrowest;
}

static int64_t distance_sum(const struct cw_layout *layout, uint64_t nodes)
{
	int64_t sum = 0;

	for (uint64_t from = nodes; from; from &= from - 1)
		for (uint64_t to = nodes; to; to &= to - 1)
			sum += layout->topology.distances[node_id(layout, __builtin_ctzll(from))]
							 [node_id(layout, __builtin_ctzll(to))];
	return sum;
}

/* Lower is better. Unpreferred masks rank as wide as `target`, then narrower, then wider. */
static int64_t rank(const struct cw_policy *policy, struct cw_affinity hint, int target)
{
	int nodes = width(hint.nodes);
	int64_t class = hint.preferred ? nodes : nodes <= target ? 200 - nodes : 200 + nodes;
	bool closest = policy->config.prefer_closest_numa_nodes &&
		       policy->config.topology_policy != CW_TOPOLOGY_SINGLE_NUMA_NODE;

	return class << 40 | (closest ? distance_sum(&policy->layout, hint.nodes) : 0) << 16 |
	       (int64_t)hint.nodes;
}

static struct cw_affinity merge_by_brute_force(const struct request *request)
{
	const struct cw_policy *policy = &request->policy;
	bool single = policy->config.topology_policy == CW_TOPOLOGY_SINGLE_NUMA_NODE;
	struct cw_affinity best = { cw_layout_all_nodes(&policy->layout), false };
	struct hint_list cpus = { 0 }, devices = { 0 };
	int64_t best_rank = INT64_MAX;

	list_cpu_hints(request, &cpus);
	list_device_hints(request, &devices);
	for (int i = 0; i < cpus.length; i++) {
		for (int j = 0; j < MAX(devices.length, 1); j++) {
			struct cw_affinity a = cpus.hints[i],
					   b = devices.length ? devices.hints[j] : a;
			struct cw_affinity both = {
				a.nodes & b.nodes,
				a.preferred && b.preferred && a.nodes == b.nodes,
			};
			int64_t its_rank =
				rank(policy, both, MAX(cpus.narrowest, devices.narrowest));

			if (single && (!both.preferred || width(both.nodes) > 1))
				continue;
			if (both.nodes && its_rank < best_rank) {
				best = both;
				best_rank = its_rank;
			}
		}
	}
	return best;
}

static void make_request(struct request *request, bool with_devices)
{
	static struct cw_topology topology;
	bool single = !random_below(8);
	struct cw_policy_config *config = &request->policy.config;

	random_machine(&topology, with_devices ? MOST_NODES_WITH_DEVICES : MOST_NODES, false);
	assert_int_equal(cw_layout_init(&request->policy.layout, &topology), 0);
	config->topology_policy = single ? CW_TOPOLOGY_SINGLE_NUMA_NODE : CW_TOPOLOGY_BEST_EFFORT;
	config->align_by_socket = !single && random_below(2);
	config->prefer_closest_numa_nodes = random_below(2);

	request->pool = random_cpus(&topology.online, 30 + random_below(80));
	request->anchor = random_cpus(&request->pool, random_below(3) ? 0 : 8);
	request->count = 1 + random_below(cw_cpuset_count(&request->pool) + 1);
	request->device_count =
		with_devices ? 1 + random_below(CW_ARRAY_SIZE(request->devices)) : 0;
	for (int i = 0; i < request->device_count; i++)
		request->devices[i] = random_device(&topology);
}

static void compare(unsigned int seed, bool with_devices)
{
	struct cw_hints hints[CW_PROVIDER_COUNT] = { 0 };
	struct request request = { 0 };
	struct cw_affinity fast, plain;
	bool mask_matters;

	random_seed(seed);
	make_request(&request, with_devices);
	cw_hints_for_cpus(&hints[CW_PROVIDER_CPUS], &request.policy, &request.pool, &request.anchor,
			  request.count);
	for (int i = 0; i < request.device_count; i++)
		cw_hints_add_device(&hints[CW_PROVIDER_DEVICES], &request.policy.layout,
				    request.devices[i]);
	assert_int_equal(cw_hints_merge(&request.policy, hints, &fast), 0);
	plain = merge_by_brute_force(&request);
	cw_policy_clear(&request.policy);

	mask_matters =
		plain.preferred || request.policy.config.topology_policy == CW_TOPOLOGY_BEST_EFFORT;
	if (fast.preferred != plain.preferred || (mask_matters && fast.nodes != plain.nodes))
		fail_msg("seed %u: %#llx, and by brute force %#llx", seed,
			 (unsigned long long)fast.nodes, (unsigned long long)plain.nodes);
}

static void cpus_agree_with_brute_force(CW_UNUSED void **state)
{
	for (unsigned int seed = 0; seed < 2500; seed++)
		compare(seed, false);
}

static void devices_agree_with_brute_force(CW_UNUSED void **state)
{
	for (unsigned int seed = 0; seed < 4000; seed++)
		compare(seed, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpus_agree_with_brute_force),
		cmocka_unit_test(devices_agree_with_brute_force),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
