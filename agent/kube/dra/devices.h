/* What the scheduler is offered: a device for each NUMA node that has CPUs to give. */
#pragma once

#include <jansson.h>

#include "policy/ledger.h"

struct cw_dra_offer {
	int counts[CW_MAX_NODES];
	int step; /* a request is rounded up to a multiple of this */
};

/* A capacity includes the `claimed` CPUs, since the scheduler subtracts those itself. */
struct cw_dra_offer cw_dra_offer(const struct cw_ledger *ledger, const struct cw_cpuset *claimed);

/* The same as a list of devices, or NULL for want of memory. */
json_t *cw_dra_devices(const struct cw_ledger *ledger, const struct cw_cpuset *claimed);
