/* Makes an owner a cpuset partition, and keeps it one. */
#pragma once

#include "enforce/state.h"

/*
 * Returns -ENOENT while the container lacks the controller, and -ESTALE as cw_reconcile() does. Its
 * failure is no failure to place the container: that is reported here, and gives -EAGAIN.
 */
int cw_reconcile_partition(struct cw_container *container);

/* Whether it is to be one, and nothing is under way to make it so. */
bool cw_partition_is_due(const struct cw_container *container);

/* Has the partitions give up what the newest targets no longer ask for, before others gain it. */
void cw_partitions_follow_targets(struct cw_enforcer *enforcer);
/* Does what a pause or a failure has left of that. */
void cw_partitions_catch_up(struct cw_enforcer *enforcer);

/* The CPUs that are owned, and that no partition of ours holds. */
struct cw_cpuset cw_unpartitioned_cpus(const struct cw_enforcer *enforcer);
