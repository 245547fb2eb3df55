/* Puts back what undo.h has on record, in the kernel and in systemd. */
#pragma once

#include "cgroup/hierarchy.h"
#include "cgroup/systemd.h"

struct cw_restoration {
	const struct cw_hierarchy *hierarchy;
	struct cw_systemd *systemd; /* NULL if systemd is not to be told */
	unsigned int cpusets;
	unsigned int quotas;
	unsigned int shield_settings;
	unsigned int failures;
	struct cw_error first_failure;
};

/* Covers the cgroup `top`, if it exists, and all below it. Goes on after a failure. */
void cw_restore_tree(struct cw_restoration *restoration, const char *top);
