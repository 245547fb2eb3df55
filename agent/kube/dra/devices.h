/* What the scheduler is offered: a device for each NUMA node that has CPUs to give. */
#pragma once

#include <jansson.h>

#include "policy/ledger.h"

/*
 * The scheduler takes claims off a device's capacity itself, so that includes the CPUs that are
 * `claimed`. Returns a list, or NULL for want of memory.
 */
json_t *cw_dra_devices(const struct cw_ledger *ledger, const struct cw_cpuset *claimed);
