/* Whether this kernel's cpuset partitions are safe to use. */
#pragma once

#include "cgroup/hierarchy.h"

/* Returns 0 if partitions are safe, or -errno with the reason. It takes no CPU from anyone. */
int cw_partition_probe(const struct cw_hierarchy *hierarchy, struct cw_error *why_not);
