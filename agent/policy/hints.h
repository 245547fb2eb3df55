/* The Topology Manager: providers say which nodes would suit them, and one mask is agreed. */
#pragma once

#include "policy/node_rule.h"
#include "policy/policy.h"

enum cw_provider {
	CW_PROVIDER_CPUS,
	CW_PROVIDER_DEVICES,
	CW_PROVIDER_COUNT,
};

/* All of one provider's hints. { 0 } has no opinion. */
struct cw_hints {
	struct cw_node_rule rule; /* which masks are hints */
	int preferred_width;      /* those with this many nodes are preferred */
	int preferred_sockets; /* and so, if this is not 0, are wider ones on this many sockets */
};

struct cw_affinity {
	uint64_t nodes;
	bool preferred;
};

/* Hints for `count` CPUs from `pool`. Each includes the nodes of `anchor`, a part of the pool. */
void cw_hints_for_cpus(struct cw_hints *hints, const struct cw_policy *policy,
		       const struct cw_cpuset *pool, const struct cw_cpuset *anchor, int64_t count);

/* Makes every hint include one of the NUMA nodes that a device is near, given by their ids. */
void cw_hints_add_device(struct cw_hints *hints, const struct cw_layout *layout, uint64_t node_ids);

/* The best mask under the configured policy. Returns 0, or -E2BIG as cw_node_search() does. */
int cw_hints_merge(const struct cw_policy *policy, const struct cw_hints hints[CW_PROVIDER_COUNT],
		   struct cw_affinity *best);
