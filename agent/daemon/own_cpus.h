/* Where the agent itself runs. */
#pragma once

#include "base/cpuset.h"
#include "cgroup/trees.h"

/*
 * Moves the agent to the `reserved` CPUs that are not `owned`. If the agent's cpuset has none of
 * those, it just avoids the owned CPUs. Returns -EBUSY if that leaves no CPU, unless the agent runs
 * in a pod.
 */
int cw_own_cpus_choose(const struct cw_cpuset *reserved, const struct cw_cpuset *owned,
		       const struct cw_trees *trees, struct cw_error *error);
