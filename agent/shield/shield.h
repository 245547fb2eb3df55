/*
 * Keeps the host off exclusive CPUs. What each setting was is on record before it is changed, so
 * any later process can put it back.
 */
#pragma once

#include "base/cpuset.h"
#include "cgroup/trees.h"
#include "model/shield.h"

struct cw_shield_site {
	const struct cw_hierarchy *hierarchy;
	const struct cw_trees *trees;
	int state_fd; /* or negative, if there is no state directory */
	const char *pin_dir;
	const char *const *pinned; /* the cgroups of pins, up to a NULL; may be NULL */
};

struct cw_shield_result {
	unsigned int changed;   /* settings that were written */
	unsigned int unmovable; /* settings and tasks that the kernel would not change or move */
	unsigned int undone;    /* settings of ours that someone else has replaced */
};

/* Writes only what differs. With no `exclusive` CPUs it puts all back, and drops the record. */
int cw_shield_apply(const struct cw_shield_site *site, enum cw_shield shield,
		    const struct cw_cpuset *exclusive, struct cw_shield_result *result,
		    struct cw_error *error);

bool cw_irqbalance_is_running(void);

#define CW_IRQBALANCE_ADVICE                                                                       \
	"irqbalance is running, and will move interrupts back to exclusive CPUs; stop it, or "     \
	"ban them with IRQBALANCE_BANNED_CPULIST"
