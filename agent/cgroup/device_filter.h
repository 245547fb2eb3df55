/*
 * Whenever one property of a unit changes, systemd applies them all, and so attaches its own
 * device filter again. That takes away any device that a hook granted outside the container's
 * spec, as NVIDIA's does. These calls put the filters back as they were. Cgroup v2 only.
 */
#pragma once

#include <stdbool.h>

bool cw_device_filter_is_systemds(int dir_fd);

/* Detaches systemd's filter, and leaves the runtime's. */
void cw_device_filter_drop_systemds(int dir_fd);
