/* The steps that admission and resize share: align a selection, check it, and fill it. */
#pragma once

#include "policy/ledger.h"
#include "policy/policy.h"

/* The mask where no topology policy applies. */
#define CW_ANY_NODE UINT64_MAX

struct cw_selection {
	const char *container;   /* NULL for a whole pod */
	int64_t count;           /* how many CPUs it is to have in all */
	struct cw_cpuset kept;   /* those that it has and keeps */
	struct cw_cpuset pool;   /* where the others may come from */
	struct cw_cpuset anchor; /* part of `kept` and `pool`; the mask must have its nodes */
	bool idles_siblings;
	const struct cw_container_spec *device_users;
	size_t device_user_count;
};

#define cw_refuse(refusal, why, code, ...)                                                         \
	((refusal)->reason = (why), cw_fail(&(refusal)->error, code, __VA_ARGS__))
#define cw_refuse_oom(refusal)                                                                     \
	cw_refuse(refusal, CW_REFUSAL_UNEXPECTED_ADMISSION, -ENOMEM, "out of memory")

/* If the selection idles its siblings, cuts its pool to the first CPU of each free core. */
void cw_selection_keep_to_free_cores(const struct cw_policy *policy,
				     struct cw_selection *selection);

/* Chooses the nodes, and refuses if the topology policy is not content with them. */
int cw_selection_align(const struct cw_policy *policy, const struct cw_selection *selection,
		       uint64_t *nodes, struct cw_refusal *refusal);

/* The nodes that cw_selection_align() would choose if it could not refuse. */
uint64_t cw_selection_best_nodes(const struct cw_policy *policy,
				 const struct cw_selection *selection);

/* Refuses unless the selection can have all of `cpus`; with -EBUSY if someone else has some. */
int cw_selection_check_cpuset(const struct cw_policy *policy, const struct cw_selection *selection,
			      const struct cw_cpuset *cpus, struct cw_refusal *refusal);

/* The nodes of the selection's devices, or CW_ANY_NODE if no device is tied to certain nodes. */
uint64_t cw_selection_device_nodes(const struct cw_policy *policy,
				   const struct cw_selection *selection);

/* Applies full-pcpus-only. The new CPUs must fit in `available`; pass NULL for a shrink. */
int cw_selection_check_cores(const struct cw_policy *policy, const struct cw_selection *selection,
			     const struct cw_cpuset *available, struct cw_refusal *refusal);

/*
 * Chooses the selection's CPUs, including the kept ones. New CPUs come from `nodes` first, and from
 * other nodes once those run out.
 */
int cw_selection_fill(const struct cw_policy *policy, const struct cw_selection *selection,
		      uint64_t nodes, struct cw_cpuset *cpus, struct cw_refusal *refusal);

/* Like cw_selection_fill(), with a count for each node. full-pcpus-only applies to each count. */
int cw_selection_fill_per_node(const struct cw_policy *policy, const struct cw_selection *selection,
			       const struct cw_node_counts *counts, struct cw_cpuset *cpus,
			       struct cw_refusal *refusal);
