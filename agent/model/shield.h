/* The shields, as settings, the allocator and reports know them. */
#pragma once

#include <jansson.h>

#include "base/cpuset.h"
#include "model/tuning.h"

enum cw_shield {
	CW_SHIELD_HOST,  /* processes, through the cpusets of the host's cgroups */
	CW_SHIELD_IRQ,   /* interrupts and unbound workqueues */
	CW_MASK_SHIELDS, /* the shields above narrow CPU masks; the enforcer makes partitions */
	CW_SHIELD_PARTITION = CW_MASK_SHIELDS,
	CW_SHIELD_COUNT,
};

/* Per-CPU settings that an owner can ask for. Each has rows in shield/table.c. */
enum cw_cpu_setting {
	CW_CPU_IDLE_STATES,
	CW_CPU_SETTINGS,
};

struct cw_cpu_setting_info {
	enum cw_tunable tunable; /* the tunable that asks for the setting */
	const char *record;      /* the name of its record on disk, which must never change */
};

static inline struct cw_cpu_setting_info cw_cpu_setting_info(enum cw_cpu_setting setting)
{
	static const struct cw_cpu_setting_info infos[CW_CPU_SETTINGS] = {
		[CW_CPU_IDLE_STATES] = { CW_TUNABLE_CPU_C_STATES, "latency" },
	};

	return infos[setting];
}

/* The value of each setting's tunable on each CPU. Zero leaves the CPU as it was. */
struct cw_cpu_plan {
	int values[CW_CPU_SETTINGS][CW_MAX_CPUS];
};

/* What the owners that are running need of the machine. { 0 } is nothing. */
struct cw_owners_needs {
	struct cw_cpuset without_irqs; /* kept free of interrupts even if the IRQ shield is off */
	struct cw_cpuset housekeeping; /* keep their interrupts even if the IRQ shield is on */
	struct cw_cpuset idle;
	struct cw_cpu_plan plan;
};

/* What a shield could not move, and what someone else has moved back. */
struct cw_shield_faults {
	json_t *unmovable; /* a list of names, or NULL */
	json_t *undone;    /* likewise, from the last pass that found any */
};

/* It borrows its pointers. */
struct cw_shield_status {
	bool enabled[CW_SHIELD_COUNT];
	unsigned int unmovable[CW_MASK_SHIELDS];
	struct cw_shield_faults faults[CW_MASK_SHIELDS];
	const char *fallback; /* why the host shield stands in for partitions, or NULL */
	bool irqbalance;
};

/* A format whose argument is the list of CPUs. */
#define CW_SHIELD_ADVICE                                                                           \
	"host processes can still run on CPUs %s; 'cpuwarden agent --shield host' keeps them off"

/* A format whose argument is the reason. */
#define CW_FALLBACK_NOTICE "the host shield stands in for partitions, because %s"

static inline const char *cw_shield_name(enum cw_shield shield)
{
	static const char *const names[CW_SHIELD_COUNT] = { "host", "irq", "partition" };

	return names[shield];
}
