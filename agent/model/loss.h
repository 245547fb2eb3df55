/* The ways in which an owner loses time, and the causes that reports add them up to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cpuwarden/abi.h"

enum cw_cause {
	CW_CAUSE_OWN_THREADS,
	CW_CAUSE_THROTTLED,
	CW_CAUSE_CONTAINER,
	CW_CAUSE_HOST,
	CW_CAUSE_KERNEL,
	CW_CAUSE_INTERRUPTS,
	CW_CAUSE_HYPERVISOR,
	CW_CAUSE_COUNT,
};

struct cw_loss_info {
	const char *name; /* as the history has it */
	enum cw_cause cause;
	const char *words;
	const char *cure;
};

extern const struct cw_loss_info cw_loss_kinds[CW_LOSS_COUNT];

const char *cw_cause_name(enum cw_cause cause);

/* What an owner has lost since the agent began to count. */
struct cw_loss_totals {
	struct cw_stall_counts counts;
	bool is_unknown[CW_LOSS_COUNT];
	uint64_t interrupts;   /* from devices */
	uint64_t interrupt_ns; /* in their handlers and in softirqs, whomever they held up */
	uint64_t longest_ns;   /* of its recent stalls */
};

/* Adds up the losses of one cause. Returns false if one of them is not known. */
bool cw_cause_sum(enum cw_cause cause, const __u64 lost_ns[CW_LOSS_COUNT],
		  const bool is_unknown[CW_LOSS_COUNT], uint64_t *sum_ns);
