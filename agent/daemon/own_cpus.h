/* Where the agent itself runs. */
#pragma once

#include "base/cpuset.h"
#include "cgroup/trees.h"

/*
 * Moves the agent to those `reserved` CPUs that are not `owned`. If its cpuset has none of them, it
 * keeps off the owned ones. Returns -EBUSY if that leaves it none, unless it is one of kubelet's
 * pods.
 */
int cw_own_cpus_choose(const struct cw_cpuset *reserved, const struct cw_cpuset *owned,
		       const struct cw_trees *trees, struct cw_error *error);
