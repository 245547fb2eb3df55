/* `cpuwarden status`: the agent's answer, as JSON. */
#pragma once

#include <jansson.h>

#include "cgroup/hierarchy.h"
#include "model/shield.h"
#include "model/snapshot.h"

/* Says why a container asks for no CPUs of its own, if it knows more than its QoS and request. */
struct cw_explainer {
	bool (*explain)(void *context, const struct cw_container_info *info, struct cw_error *why);
	void *context;
};

/* Why a container has no CPUs of its own, or JSON's null if it has. */
json_t *cw_status_reason(const struct cw_snapshot *snapshot, const struct cw_container_view *view,
			 const struct cw_explainer *explainer);

/* `explainer` may be NULL. Returns NULL for want of memory. */
json_t *cw_status_json(const struct cw_snapshot *snapshot, const struct cw_hierarchy *hierarchy,
		       const struct cw_shield_status *shields,
		       const struct cw_explainer *explainer);
