/* A second mount of the cpuset hierarchy, which is attached nowhere, so that only we can use it. */
#pragma once

#include "cgroup/hierarchy.h"

/* Returns a descriptor of its root, or -errno. The mount ends with the last of its descriptors. */
int cw_private_mount_open(const struct cw_hierarchy *hierarchy);
