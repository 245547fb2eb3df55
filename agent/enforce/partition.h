/*
 * The property that makes an owner a cpuset partition, and the extra operations that changes need.
 */
#pragma once

#include "enforce/state.h"

/* Whether the container should be a partition, is none yet, and has no change pending. */
bool cw_partition_is_due(const struct cw_container *container);

/*
 * The kind of partition that the newest target asks for, or none if another container owns some of
 * the same CPUs.
 */
enum cw_partition cw_partition_wanted(const struct cw_container *container);
void cw_partitions_find_contested(struct cw_enforcer *enforcer);

/*
 * Call this before a release, so that the release's effect on the partition is not taken for drift.
 */
void cw_partition_expect_release(struct cw_container *container);

/* The CPUs that are owned, and that no partition of ours holds. */
struct cw_cpuset cw_unpartitioned_cpus(const struct cw_enforcer *enforcer);
