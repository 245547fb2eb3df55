/* From the ledger, or kubelet's decisions, to what each container should have. */
#pragma once

#include "allocate/assignments.h"

/* Under the policy none, containers are only listed. */
bool cw_allocator_is_static(const struct cw_allocator *allocator);

/* How many CPUs of its own a container asks for, and may have. */
int cw_cpus_asked(const struct cw_container_info *info);

/* Whether the agent should give the container CPUs, and has not yet done so. */
bool cw_is_waiting(const struct cw_allocator *allocator, const struct cw_container_info *info);

/* How many fewer CPUs an owner has than it asked for. */
int cw_missing_cpus(const struct cw_allocation *allocation);

struct cw_pools cw_pools_of(const struct cw_allocator *allocator);
struct cw_target cw_target_of(const struct cw_allocator *allocator,
			      const struct cw_container_info *info);

/* Updates `outcome` from the ledger. If there are no CPUs at all, an existing reason is kept. */
void cw_update_outcome(struct cw_allocator *allocator, const struct cw_container_info *info,
		       struct cw_holding *outcome);

/* Brings the pools and the targets up to date with the transaction, and lists what changed. */
struct cw_change cw_update_targets(struct cw_allocator *allocator);
