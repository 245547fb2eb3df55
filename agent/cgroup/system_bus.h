/* The host's D-Bus, from the host or from a pod. */
#pragma once

#include <systemd/sd-bus.h>

#define CW_SYSTEMD "org.freedesktop.systemd1"
#define CW_SYSTEMD_PATH "/org/freedesktop/systemd1"

/* `timeout_ns` bounds each later call too. Returns 0 or -errno. */
int cw_system_bus_open(uint64_t timeout_ns, sd_bus **bus);
