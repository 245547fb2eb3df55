/*
 * systemd's copy of a unit's CPU settings, which it writes back to the cgroup on every reload.
 * Units are named by their cgroup's path. Calls wait, for a bounded time, and return 0 or -errno.
 */
#pragma once

#include "base/cpuset.h"
#include "cgroup/hierarchy.h"
#include "cgroup/undo.h"

struct cw_systemd;

/*
 * `timeout_ns` bounds each later call too. Returns -EOPNOTSUPP on cgroup v1, where systemd leaves
 * cpusets alone and any change would reset the unit's devices.
 */
int cw_systemd_connect(const struct cw_hierarchy *hierarchy, uint64_t timeout_ns,
		       struct cw_systemd **systemd);
void cw_systemd_close(struct cw_systemd **systemd);

bool cw_systemd_is_unit(const char *cgroup);

/*
 * Sets those that are not NULL in one call, since after any change systemd writes all that it
 * holds. An empty set, or a negative quota, clears the setting. -ENOENT means that the unit is
 * gone.
 */
int cw_systemd_set(struct cw_systemd *systemd, const char *cgroup, const struct cw_cpuset *cpus,
		   const struct cw_quota *quota);

/* CPU n is bit n % 8 of byte n / 8, whatever the machine's byte order. Returns the length. */
size_t cw_systemd_encode_cpus(const struct cw_cpuset *cpus, uint8_t mask[CW_MAX_CPUS / 8]);
