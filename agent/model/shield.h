/* The shields, as settings, the allocator and reports know them. */
#pragma once

#include <jansson.h>

#include "base/cpuset.h"

enum cw_shield {
	CW_SHIELD_HOST,  /* processes, through the cpusets of the host's cgroups */
	CW_SHIELD_IRQ,   /* interrupts and unbound workqueues */
	CW_MASK_SHIELDS, /* those before this narrow masks; the enforcer keeps the other */
	CW_SHIELD_PARTITION = CW_MASK_SHIELDS,
	CW_SHIELD_COUNT,
};

/* What the owners that are running need of the machine. { 0 } is nothing. */
struct cw_owners_needs {
	struct cw_cpuset without_irqs; /* whether or not the interrupt shield is on */
	struct cw_cpuset housekeeping; /* keep their interrupts, even if it is */
	struct cw_cpuset idle;
	int c_states[CW_MAX_CPUS]; /* each CPU's value of that tunable */
};

/* What a shield could not do, or has found undone. */
struct cw_shield_faults {
	json_t *unmovable; /* a list of names, or NULL */
	json_t *undone;    /* the same, from the last pass that found any */
};

/* It borrows its pointers. */
struct cw_shield_status {
	bool enabled[CW_SHIELD_COUNT];
	unsigned int unmovable[CW_MASK_SHIELDS];
	struct cw_shield_faults faults[CW_MASK_SHIELDS];
	const char *fallback; /* why the host shield stands in for partitions, or NULL */
	bool irqbalance;
};

/* It takes the reason. */
#define CW_FALLBACK_NOTICE "the host shield stands in for partitions, because %s"

static inline const char *cw_shield_name(enum cw_shield shield)
{
	static const char *const names[CW_SHIELD_COUNT] = { "host", "irq", "partition" };

	return names[shield];
}
