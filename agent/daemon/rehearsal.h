/* Tries the workloads files on this machine as an agent would, when no agent is running. */
#pragma once

#include "cgroup/hierarchy.h"
#include "settings/node_settings.h"

/* Changes nothing. `reply` is as cw_pins_try_workloads() gives it, and the caller frees it. */
int cw_rehearse_workloads(const struct cw_node_settings *settings,
			  const struct cw_hierarchy *hierarchy, json_t **reply,
			  struct cw_error *error);
