/*
 * A fence is the cpuset of a Burstable or BestEffort parent, on v2. It keeps a container that we
 * have yet to hear of off the exclusive CPUs, even while no agent runs.
 */
#pragma once

#include "cgroup/trees.h"
#include "model/target.h"

struct cw_fence {
	char path[CW_CGROUP_PATH_SIZE];
	bool is_unit;
	struct cw_cpuset told; /* what systemd holds for it */
};

/* { 0 } has no fences. */
struct cw_fences {
	const struct cw_hierarchy *hierarchy;
	struct cw_systemd_sync *systemd;
	struct cw_fence each[2 * CW_MAX_TREES];
	size_t count;
	bool is_behind; /* the last move failed somewhere */
	uint64_t writes;
	uint64_t errors;
};

/* Without `systemd`, kubelet's trees get none. */
void cw_fences_init(struct cw_fences *fences, const struct cw_hierarchy *hierarchy,
		    const struct cw_trees *trees, struct cw_systemd_sync *systemd);

/*
 * Moves those that exist. They are a backstop, so one that fails can wait for the next call. A pod
 * with a claim can own CPUs within one.
 */
void cw_fences_move(struct cw_fences *fences, const struct cw_pools *pools,
		    struct cw_cpuset owned_within);
