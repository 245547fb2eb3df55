/* Looks for what would disturb a workload on some CPUs. It only reads. */
#pragma once

#include <limits.h>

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

/*
 * Finds the nearest cgroup that limits a container of the status through `file`, such as "io.max".
 * Returns 1 if there is one, 0 if there is none, and -ENOENT if that cannot be told, as on v1.
 */
int cw_audit_find_limit(const json_t *container, const char *file, char cgroup[PATH_MAX]);
