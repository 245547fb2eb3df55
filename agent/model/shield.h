/* The shields, as settings and reports know them. */
#pragma once

#include <stdbool.h>

enum cw_shield {
	CW_SHIELD_HOST, /* processes, through the cpusets of the host's cgroups */
	CW_SHIELD_IRQ,  /* interrupts and unbound workqueues */
	CW_SHIELD_COUNT,
};

struct cw_shield_status {
	bool enabled[CW_SHIELD_COUNT];
	unsigned int unmovable[CW_SHIELD_COUNT];
	bool irqbalance;
};

static inline const char *cw_shield_name(enum cw_shield shield)
{
	static const char *const names[CW_SHIELD_COUNT] = { "host", "irq" };

	return names[shield];
}
