/*
 * systemd's copy of a unit's CPU settings, which it writes back to the cgroup on every reload.
 * Units are named by their cgroup's path. Calls wait, for a bounded time, and return 0 or -errno.
 */
#pragma once

#include "cpuwarden/base/cpuset.h"

struct sd_bus;

/* `timeout_ns` bounds each later call too. */
int cw_systemd_connect(uint64_t timeout_ns, struct sd_bus **bus);
void cw_systemd_close(struct sd_bus **bus);

bool cw_systemd_is_unit(const char *cgroup);

/* -ENOENT means that the unit is gone. An empty set, or a negative quota, clears the setting. */
int cw_systemd_set_cpus(struct sd_bus *bus, const char *cgroup, const struct cw_cpuset *cpus);
int cw_systemd_set_quota(struct sd_bus *bus, const char *cgroup, int64_t microseconds_per_second);
