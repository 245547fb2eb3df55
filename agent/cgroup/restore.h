/* Puts back each property that we have changed, in the kernel and in systemd. */
#pragma once

#include "cgroup/property.h"
#include "cgroup/systemd.h"

struct cw_restoration {
	const struct cw_hierarchy *hierarchy;
	struct cw_systemd *systemd; /* NULL if systemd is not to be told */
	const char *agent; /* the agent whose partitions are removed; NULL leaves them all */
	unsigned int cpusets;
	unsigned int quotas;
	unsigned int thread_rules;
	unsigned int shield_settings;
	unsigned int failures;
	struct cw_error first_failure;
};

/* Covers the cgroup `top`, if it exists, and all below it. Goes on after a failure. */
void cw_restore_tree(struct cw_restoration *restoration, const char *top);
/* Like cw_restore_tree(), for one property. */
void cw_restore_property(struct cw_restoration *restoration, enum cw_property_id id,
			 const char *top);
