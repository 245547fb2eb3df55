/* Choosing `count` CPUs from a pool, which must have that many. Each adds its choice to `taken`. */
#pragma once

#include "policy/policy.h"

/* Whole sockets, nodes and cores first, then single CPUs from wherever the fewest are left. */
void cw_take_packed(const struct cw_policy *policy, const struct cw_cpuset *pool, int count,
		    struct cw_cpuset *taken);

/* Packed, or evenly from NUMA nodes under distribute-cpus-across-numa. Returns 0 or -ENOMEM. */
int cw_take(const struct cw_policy *policy, const struct cw_cpuset *pool, int count,
	    struct cw_cpuset *taken);
