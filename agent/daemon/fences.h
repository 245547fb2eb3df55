/*
 * A fence is the cpuset of the Burstable or BestEffort parent cgroup, on v2. It keeps containers
 * that the agent has not seen yet off the exclusive CPUs, even while no agent runs.
 */
#pragma once

#include "cgroup/trees.h"
#include "cgroup/unit_settings.h"
#include "model/target.h"

struct cw_fence {
	struct cw_fences *fences;
	char path[CW_CGROUP_PATH_SIZE];
	bool is_unit;
	struct cw_cpuset told; /* what systemd holds for it, or is being told */
	struct cw_unit_change change;
};

/* { 0 } has no fences. */
struct cw_fences {
	const struct cw_hierarchy *hierarchy;
	struct cw_bus *bus;
	struct cw_cpuset wanted;
	struct cw_fence each[2 * CW_MAX_TREES];
	size_t count;
	bool is_paused; /* so an answer from systemd leads to no further call */
	bool is_behind; /* the last update of some fence failed */
	uint64_t writes;
	uint64_t errors;
};

/* Without `bus`, kubelet's trees get no fences. */
void cw_fences_init(struct cw_fences *fences, const struct cw_hierarchy *hierarchy,
		    const struct cw_trees *trees, struct cw_bus *bus);
void cw_fences_clear(struct cw_fences *fences);

/*
 * Updates the fences whose cgroups exist. They are only a backstop, so a failure waits for the next
 * call. `owned_within` has the exclusive CPUs of pods inside a fence, which they get through
 * claims.
 */
void cw_fences_move(struct cw_fences *fences, const struct cw_pools *pools,
		    struct cw_cpuset owned_within);

/* Whether a call to systemd about a fence is still pending. */
bool cw_fences_are_moving(const struct cw_fences *fences);
