/* A working copy of one pod's assignments. The ledger adopts it only if every step succeeds. */
#pragma once

#include "policy/ledger.h"
#include "policy/policy.h"

struct cw_draft {
	const struct cw_policy *policy;
	const struct cw_pod_spec *pod;
	struct cw_cpuset usable;       /* neither reserved nor another pod's */
	struct cw_assignment *entries; /* with room for one more for each of the pod's containers */
	size_t count;
};

/* These only change entries and append new ones. */
int cw_draft_admit(struct cw_draft *draft, struct cw_refusal *refusal);
int cw_draft_resize(struct cw_draft *draft, struct cw_refusal *refusal);

struct cw_assignment *cw_draft_find(const struct cw_draft *draft, const char *container);

/* How many exclusive CPUs a container is to have under this policy. */
int cw_draft_demand(const struct cw_draft *draft, const struct cw_container_spec *container);

/* How many CPUs each of those takes from the others. */
int cw_draft_cost(const struct cw_draft *draft, bool idles_siblings);

/* What an assignment holds: its CPUs, and the siblings that it keeps idle. */
struct cw_cpuset cw_held_by(const struct cw_policy *policy, const struct cw_assignment *assignment);

/* What the pod holds. */
struct cw_cpuset cw_draft_held(const struct cw_draft *draft);

/* What only its init containers hold, and its later containers may therefore have too. */
struct cw_cpuset cw_draft_reusable(const struct cw_draft *draft);

/* What nobody holds. */
struct cw_cpuset cw_draft_available(const struct cw_draft *draft);

/*
 * A pod's alignment counts CPUs and not cores, so the nodes that it chose may lack room for idle
 * siblings. Where the topology policy insists on those nodes, this leaves the pod no others.
 */
void cw_draft_keep_to_nodes(struct cw_draft *draft, uint64_t nodes);

/* Leaves the pod only those free CPUs, and under full-pcpus-only only their whole cores. */
void cw_draft_keep_within(struct cw_draft *draft, const struct cw_cpuset *cpus);
