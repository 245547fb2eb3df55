/*
 * Keeps the host off exclusive CPUs. What each setting was is on record in the state directory
 * before it is changed, so any later process can put it back.
 */
#pragma once

#include "base/cpuset.h"
#include "cgroup/hierarchy.h"

enum cw_shield {
	CW_SHIELD_HOST, /* processes, through the cpusets of the host's cgroups */
	CW_SHIELD_IRQ,  /* interrupts and unbound workqueues */
	CW_SHIELD_COUNT,
};

struct cw_shield_site {
	const struct cw_hierarchy *hierarchy;
	const char *cgroup_root;
	const char *run_tree; /* its name beneath `cgroup_root` */
	int state_fd;
};

struct cw_shield_result {
	unsigned int changed;   /* settings that were written */
	unsigned int unmovable; /* settings and tasks that the kernel would not change or move */
	unsigned int undone;    /* settings of ours that someone else has replaced */
};

/* What `status` and the metrics show. */
struct cw_shield_status {
	bool enabled[CW_SHIELD_COUNT];
	unsigned int unmovable[CW_SHIELD_COUNT];
	bool irqbalance;
};

const char *cw_shield_name(enum cw_shield shield);

/* Writes only what differs. With no `exclusive` CPUs it puts all back, and drops the record. */
int cw_shield_apply(const struct cw_shield_site *site, enum cw_shield shield,
		    const struct cw_cpuset *exclusive, struct cw_shield_result *result,
		    struct cw_error *error);

bool cw_irqbalance_is_running(void);

#define CW_IRQBALANCE_ADVICE                                                                       \
	"irqbalance is running, and will move interrupts back to exclusive CPUs; stop it, or "     \
	"ban them with IRQBALANCE_BANNED_CPULIST"
