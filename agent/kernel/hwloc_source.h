/* Has hwloc load this machine, an XML file or a synthetic description. */
#pragma once

#include <hwloc.h>
#include <stdbool.h>

#include "base/error.h"

/* `description` is as for cw_hwloc_load(). Devices are slow to find, and so are optional. */
int cw_hwloc_open(const char *description, bool with_devices, hwloc_topology_t *machine,
		  struct cw_error *error);
void cw_hwloc_close(hwloc_topology_t *machine);
