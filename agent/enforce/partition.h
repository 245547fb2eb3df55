/* The row that makes an owner a cpuset partition, and what a change needs of it besides. */
#pragma once

#include "enforce/state.h"

/* Whether it is to be one, and nothing is under way to make it so. */
bool cw_partition_is_due(const struct cw_container *container);

/* What its newest target asks for, unless its CPUs are contested. */
enum cw_partition cw_partition_wanted(const struct cw_container *container);
void cw_partitions_find_contested(struct cw_enforcer *enforcer);

/* What a release is about to do to it is no drift. */
void cw_partition_expect_release(struct cw_container *container);

/* The CPUs that are owned, and that no partition of ours holds. */
struct cw_cpuset cw_unpartitioned_cpus(const struct cw_enforcer *enforcer);
