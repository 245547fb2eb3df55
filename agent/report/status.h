/* `cpuwarden status`: made as JSON by the agent, and turned into a table by the client. */
#pragma once

#include <jansson.h>

#include "model/counters.h"
#include "shield/shield.h"

/* Returns NULL for want of memory. */
json_t *cw_status_json(const struct cw_snapshot *snapshot, const struct cw_hierarchy *hierarchy,
		       const struct cw_shield_status *shields);
void cw_status_print(FILE *out, const json_t *status);
