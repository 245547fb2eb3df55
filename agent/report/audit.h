/* Looks for what would disturb a workload on some CPUs. It only reads. */
#pragma once

#include <jansson.h>

#include "base/cpuset.h"

struct cw_audit {
	const char *root; /* in front of /proc and /sys */
	struct cw_cpuset cpus;
	const json_t *status; /* the agent's, or NULL */
};

/* {"cpus", "fit", "checks": [{"name", "result", "message", "cure"}]}; NULL for want of memory. */
json_t *cw_audit_run(const struct cw_audit *audit);
