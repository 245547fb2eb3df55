/* The cures that `why`, `audit` and `check` give, in the words that fit this node. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "model/shield.h"

/* In the order in which they are given. */
enum cw_cure {
	CW_CURE_SHIELD_HOST,
	CW_CURE_SHIELD_IRQ,
	CW_CURE_SHIELD_PARTITION,
	CW_CURE_UNPIN,
	CW_CURE_GIVE_OUT,
	CW_CURE_IRQBALANCE,
	CW_CURE_QUOTA,
	CW_CURE_THROTTLING,
	CW_CURE_THREADS,
	CW_CURE_OWN_CPUS,
	CW_CURE_MAKE_ROOM,
	CW_CURE_FEWER_THREADS,
	CW_CURE_ALLOCATE,
	CW_CURE_RESERVE_OTHERS,
	CW_CURE_ISOLATED_POOL,
	CW_CURE_DRIFT,
	CW_CURE_WHOLE_CORES,
	CW_CURE_C_STATES,
	CW_CURE_NOHZ_KERNEL,
	CW_CURE_NOHZ_FULL,
	CW_CURE_RCU_NOCBS,
	CW_CURE_MANAGED_IRQ,
	CW_CURE_IRQ_AFFINITY,
	CW_CURE_HUGE_PAGES,
	CW_CURE_GOVERNOR,
	CW_CURE_CLOCKSOURCE,
	CW_CURE_TSC_WATCHDOG,
	CW_CURE_NORMAL_POLICY,
	CW_CURE_RT_LIMIT,
	CW_CURE_NUMA_BALANCING,
	CW_CURE_WATCHDOG,
	CW_CURE_KSM,
	CW_CURE_STEERING,
	CW_CURE_FAIR_SERVER,
	CW_CURE_UNMAPPING,
	CW_CURE_AUTHOR,
	CW_CURE_OWN_IO,
	CW_CURE_CPU_TIMER,
	CW_CURE_PROFILER,
	CW_CURE_HYPERVISOR,
	CW_CURE_PREFAULT,
	CW_CURE_MORE_MEMORY,
	CW_CURE_RESERVE_HUGE,
	CW_CURE_DISK,
	CW_CURE_IO_LIMIT,
	CW_CURE_OWN_WORK,
	CW_CURE_APPLIED,
	CW_CURE_COUNT,
};

/* The facts about a node that decide whether a cure applies, and how it is worded. */
struct cw_site {
	bool is_cluster;
	bool observes;
	bool follows_kubelet;
	bool shields[CW_SHIELD_COUNT];
	bool is_unknown; /* no agent has answered */
};

/* `status` is the agent's, or NULL. */
struct cw_site cw_site_of_status(const json_t *status);

/*
 * A set of cures; { 0 } is empty. Each cure in the set has a string, such as CPUs or a name, which
 * replaces the @ in its wording.
 */
struct cw_cures {
	json_t *values[CW_CURE_COUNT];
};

/* `value` may be NULL. A cure that is added twice keeps its first value. */
void cw_cures_add(struct cw_cures *cures, enum cw_cure cure, const char *value);
void cw_cures_clear(struct cw_cures *cures);

/* Adds `cure` to `cures` if `from` has it. */
void cw_cures_copy(struct cw_cures *cures, const struct cw_cures *from, enum cw_cure cure);

/* The cures as clauses between semicolons, without shields that are already on. May be empty. */
struct cw_error cw_cures_describe(const struct cw_cures *cures, const struct cw_site *site);
/* The same for one cure. */
struct cw_error cw_cure_describe(enum cw_cure cure, const char *value, const struct cw_site *site);

/* The cures that are boot arguments, as one line, and the cures that are sysctls, as one file. */
json_t *cw_cures_kernel_command_line(const struct cw_cures *cures);
json_t *cw_cures_sysctl_file(const struct cw_cures *cures);
