/*
 * systemd's copy of a unit's CPU settings, which it writes back to the cgroup on every reload.
 * Units are named by their cgroup's path. Cgroup v2 only: on v1 systemd leaves cpusets alone, and
 * any change would reset the unit's devices.
 */
#pragma once

#include "base/cpuset.h"
#include "cgroup/hierarchy.h"
#include "cgroup/undo.h"
#include "cgroup/unit.h"

struct cw_unit_values {
	const struct cw_cpuset *cpus, *mems;
	const struct cw_quota *quota;
};

/* { 0 } is idle. */
struct cw_unit_change {
	struct cw_bus_call call;
	int dir_fd; /* while pending: the cgroup whose device filters need restoring, or -1 */
	cw_unit_callback *done;
	void *context;
};

/*
 * Sets all the non-NULL values in one call, because systemd rewrites every setting after any
 * change. An empty set, or a negative quota, clears the setting. -ENOENT means that the unit is
 * gone.
 */
void cw_unit_set(struct cw_unit_change *change, struct cw_bus *bus,
		 const struct cw_hierarchy *hierarchy, const char *cgroup,
		 const struct cw_unit_values *values, cw_unit_callback *done, void *context);
void cw_unit_change_cancel(struct cw_unit_change *change);

/* CPU n is bit n % 8 of byte n / 8, whatever the machine's byte order. Returns the length. */
size_t cw_systemd_encode_cpus(const struct cw_cpuset *cpus, uint8_t mask[CW_MAX_CPUS / 8]);
