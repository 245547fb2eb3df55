/*
 * Keeps the host off exclusive CPUs. Each setting's original value is recorded before it is
 * changed, so any later process can restore it.
 */
#pragma once

#include "base/cpuset.h"
#include "cgroup/trees.h"
#include "model/choice.h"
#include "model/shield.h"

struct cw_shield_site {
	const struct cw_hierarchy *hierarchy;
	const struct cw_trees *trees;
	int state_fd; /* or negative, if there is no state directory */
	const char *pin_dir;
	const char *const *pinned; /* the cgroups of pins, up to a NULL; may be NULL */
	const char *irq_exempt;    /* patterns for interrupts that may stay pinned within `owned` */
	struct cw_cpuset owned;
	const struct cw_choices *units_choices; /* may be NULL */
	struct cw_shield_watch *watch;          /* is given the host shield's files; may be NULL */
	const char *root; /* in front of the paths of settings; NULL for cw_host_root() */
};

struct cw_shield_result {
	unsigned int changed;   /* settings that were written */
	unsigned int unmovable; /* settings and tasks that the kernel would not change or move */
	bool must_repeat;       /* a write was put off */
	struct cw_shield_faults names; /* the caller frees them */
};

static inline void cw_shield_faults_clear(struct cw_shield_faults *faults)
{
	json_decref(CW_TAKE_PTR(faults->unmovable));
	json_decref(CW_TAKE_PTR(faults->undone));
}

/* Writes only what differs. With no `exclusive` CPUs it restores all and drops the record. */
int cw_shield_apply(const struct cw_shield_site *site, enum cw_shield shield,
		    const struct cw_cpuset *exclusive, struct cw_shield_result *result,
		    struct cw_error *error);

/*
 * Like cw_shield_apply(), for kernel threads. They belong to the host shield, but have their own
 * record.
 */
int cw_shield_apply_to_kernel(const struct cw_shield_site *site, const struct cw_cpuset *exclusive,
			      struct cw_error *error);

/*
 * Gives each CPU its value in the plan. If the plan is empty, it restores everything and drops the
 * record. Returns how many files it wrote, or -errno.
 */
int cw_cpu_setting_apply(const struct cw_shield_site *site, enum cw_cpu_setting setting,
			 const struct cw_cpu_plan *plan, struct cw_error *error);
bool cw_resume_latency_is_supported(void);

/* Puts back all that the shields and the per-CPU settings have changed, and adds to `changed`. */
int cw_shield_lift_all(const struct cw_shield_site *site, unsigned int *changed,
		       struct cw_error *error);

bool cw_irqbalance_is_running(void);

#define CW_IRQBALANCE_ADVICE                                                                       \
	"irqbalance is running, and will move interrupts back to exclusive CPUs; stop it, or "     \
	"ban them with IRQBALANCE_BANNED_CPULIST"
