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

/* What the pod holds. */
struct cw_cpuset cw_draft_held(const struct cw_draft *draft);

/* What only its init containers hold, and its later containers may therefore have too. */
struct cw_cpuset cw_draft_reusable(const struct cw_draft *draft);

/* What nobody holds. */
struct cw_cpuset cw_draft_available(const struct cw_draft *draft);
