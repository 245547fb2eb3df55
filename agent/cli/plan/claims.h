/* What the scheduler would make of a pod's claims for CPUs, on this one node. */
#pragma once

#include "cli/plan/plan.h"
#include "kube/dra/claim.h"

struct cw_plan_request {
	size_t container; /* its place in the pod */
	int count;        /* 0 for the default, which is the smallest amount */
	int node;         /* where the scheduler has put it, or -1 */
};

/* { 0 } has none. */
struct cw_plan_claims {
	struct cw_plan_request requests[CW_DRA_MAX_PARTS];
	size_t count;
};

int cw_plan_claims_read(struct cw_plan *plan, const struct cw_manifest_entry *entry,
			const struct cw_manifest_pod *pod, struct cw_plan_claims *claims,
			struct cw_error *error);

/*
 * Points each container that has a claim to its place in `counts`, which has one for each
 * container. Returns -ENOSPC if the pod would stay Pending.
 */
int cw_plan_claims_schedule(const struct cw_plan *plan, const struct cw_plan_claims *claims,
			    const struct cw_manifest_pod *pod, struct cw_node_counts *counts,
			    struct cw_refusal *refusal);
