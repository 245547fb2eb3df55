/*
 * Whenever one property of a unit changes, systemd applies them all, and so attaches its own
 * device filter again. That takes away any device that a hook granted outside the container's
 * spec, as NVIDIA's does. These calls put the filters back as they were. Cgroup v2 only.
 */
#pragma once

#include <stdbool.h>

#include "cgroup/hierarchy.h"

/* Call before asking systemd. Returns false if systemd's filter is already there, and must stay. */
bool cw_device_filter_remember(int dir_fd);

/* Call after asking systemd: detaches systemd's filter, and leaves the runtime's. */
void cw_device_filter_put_back(int dir_fd, bool was_answered);

/*
 * A daemon-reload reattaches the filter of every unit. This lists the containers that could lose
 * devices. { 0 } is empty.
 */
struct cw_device_filters {
	const struct cw_hierarchy *hierarchy;
	char **cgroups;
	size_t count;
};

void cw_device_filters_remember(struct cw_device_filters *all,
				const struct cw_hierarchy *hierarchy);
void cw_device_filters_put_back(struct cw_device_filters *all, bool was_answered);
