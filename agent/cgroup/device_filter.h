/*
 * Whenever one property of a unit changes, systemd applies them all, and so attaches its own
 * device filter again. That takes away any device that a hook granted outside the container's
 * spec, as NVIDIA's does. These calls put the filters back as they were. Cgroup v2 only.
 */
#pragma once

#include <stdbool.h>

/* Before a call to systemd. Returns false if its filter is there already, and so is to stay. */
bool cw_device_filter_remember(int dir_fd);

/* After it: detaches systemd's filter, and leaves the runtime's. */
void cw_device_filter_put_back(int dir_fd, bool was_answered);
