/* The row that makes an owner a cpuset partition, and what a change needs of it besides. */
#pragma once

#include "enforce/state.h"

/* Whether it is to be one, and nothing is under way to make it so. */
bool cw_partition_is_due(const struct cw_container *container);

/* Has the partitions give up what the newest targets no longer ask for, before others gain it. */
void cw_partitions_follow_targets(struct cw_enforcer *enforcer);
/* Does what a pause or a failure has left of that. */
void cw_partitions_catch_up(struct cw_enforcer *enforcer);

/* The CPUs that are owned, and that no partition of ours holds. */
struct cw_cpuset cw_unpartitioned_cpus(const struct cw_enforcer *enforcer);
