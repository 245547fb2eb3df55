/* Looks for what would disturb a workload on some CPUs. It only reads. */
#pragma once

#include "base/cpuset.h"
#include "kernel/features.h"
#include "report/cures.h"

struct cw_audit {
	const char *root; /* in front of /proc and /sys */
	struct cw_cpuset cpus;
	const json_t *status; /* the agent's, or NULL */
	struct cw_scheduler_features scheduler;
};

/*
 * Returns what `audit -o json` prints, or NULL for want of memory. It adds to `needed` each cure
 * that this machine still lacks.
 */
json_t *cw_audit_run(const struct cw_audit *audit, struct cw_cures *needed);
