/* Where the hardware behind a container's device node is. */
#pragma once

#include <stdint.h>

/* The NUMA node's bit, or 0 if sysfs does not say. `type` is 'b' for a block device. */
uint64_t cw_device_node_mask(const char *path, char type, int64_t major, int64_t minor);
