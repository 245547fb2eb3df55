/* A working copy of one pod's assignments. The ledger adopts it only if every step succeeds. */
#pragma once

#include "policy/ledger.h"
#include "policy/policy.h"

struct cw_draft {
	const struct cw_policy *policy;
	const struct cw_pod_spec *pod;
	struct cw_cpuset usable;       /* neither reserved nor another pod's */
	struct cw_assignment *entries; /* has spare room for one entry per container of the pod */
	size_t count;
};

/* These two change entries and append new ones, but never remove or reorder any. */
int cw_draft_admit(struct cw_draft *draft, struct cw_refusal *refusal);
int cw_draft_resize(struct cw_draft *draft, struct cw_refusal *refusal);

struct cw_assignment *cw_draft_find(const struct cw_draft *draft, const char *container);

/* How many exclusive CPUs a container is to have under this policy. */
int cw_draft_demand(const struct cw_draft *draft, const struct cw_container_spec *container);

/* How many CPUs each exclusive CPU takes out of the pool: 1, or a core with idle siblings. */
int cw_draft_cost(const struct cw_draft *draft, bool idles_siblings);

/* What an assignment holds: its CPUs, and the siblings that it keeps idle. */
struct cw_cpuset cw_held_by(const struct cw_policy *policy, const struct cw_assignment *assignment);

/* What the pod holds. */
struct cw_cpuset cw_draft_held(const struct cw_draft *draft);

/* The CPUs that only the pod's init containers hold, which its later containers may reuse. */
struct cw_cpuset cw_draft_reusable(const struct cw_draft *draft);

/* The usable CPUs that the pod does not hold yet. */
struct cw_cpuset cw_draft_available(const struct cw_draft *draft);

/*
 * Pod-scope alignment counts CPUs and not cores, so the NUMA nodes that it chose may lack room for
 * idle siblings. If the pod idles siblings and the topology policy is restricted or
 * single-numa-node, this limits the usable CPUs to `nodes`, so that the pod cannot spill over.
 */
void cw_draft_keep_to_nodes(struct cw_draft *draft, uint64_t nodes);

/* Limits the usable CPUs to `cpus`, and under full-pcpus-only to the whole cores among them. */
void cw_draft_keep_within(struct cw_draft *draft, const struct cw_cpuset *cpus);
