/* `cpuwarden status`: the agent's answer, as JSON. */
#pragma once

#include <jansson.h>

#include "cgroup/hierarchy.h"
#include "model/shield.h"
#include "model/snapshot.h"

/* Returns NULL for want of memory. */
json_t *cw_status_json(const struct cw_snapshot *snapshot, const struct cw_hierarchy *hierarchy,
		       const struct cw_shield_status *shields);
