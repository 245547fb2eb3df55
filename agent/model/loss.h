/* The ways in which a container loses time, and the causes that reports add them up to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cpuwarden/abi.h"
#include "model/identity.h"

enum cw_cause {
	CW_CAUSE_OWN_THREADS,
	CW_CAUSE_THROTTLED,
	CW_CAUSE_CONTAINER,
	CW_CAUSE_HOST,
	CW_CAUSE_KERNEL,
	CW_CAUSE_INTERRUPTS,
	CW_CAUSE_HYPERVISOR,
	CW_CAUSE_MEMORY,
	CW_CAUSE_DISK,
	CW_CAUSE_COUNT,
};

struct cw_loss_info {
	const char *name; /* as stored in the history */
	const char *words;
	enum cw_cause cause;
	bool is_owners_only; /* it is not measured on shared CPUs */
};

extern const struct cw_loss_info cw_loss_kinds[CW_LOSS_COUNT];

struct cw_reason_info {
	const char *name, *words; /* NULL for no reason */
};

extern const struct cw_reason_info cw_reasons[CW_REASON_COUNT];

/* These give CW_LOSS_COUNT and CW_REASON_NONE for a name that they do not know. */
enum cw_loss cw_loss_named(const char *name);
enum cw_reason cw_reason_named(const char *name);

/* Whether the thread was busy or asleep in the kernel, and so was not waiting for its CPU. */
static inline bool cw_loss_blocks(enum cw_loss loss)
{
	return cw_loss_kinds[loss].cause == CW_CAUSE_MEMORY ||
	       cw_loss_kinds[loss].cause == CW_CAUSE_DISK;
}

const char *cw_cause_name(enum cw_cause cause);

/* What an owner has lost since the agent began to count. */
struct cw_loss_totals {
	struct cw_stall_counts counts;
	bool is_unknown[CW_LOSS_COUNT];
	uint64_t interrupts;     /* from devices */
	uint64_t interrupt_ns;   /* time in their handlers and in softirqs, whoever was running */
	uint64_t longest_ns;     /* of its recent stalls */
	uint64_t busy_ns;        /* for which it has kept its CPUs busy */
	double busy_ratio;       /* the same, as a share of about the last five minutes */
	uint64_t busy_window_ns; /* the time that the ratio stands for; 0 while it is unknown */
};

/* Adds up the losses of one cause. Returns false if none of them is known. */
bool cw_cause_sum(enum cw_cause cause, const __u64 lost_ns[CW_LOSS_COUNT],
		  const bool is_unknown[CW_LOSS_COUNT], uint64_t *sum_ns);

#define CW_WORST_SHARERS 20

/* How long the sharers have waited, and why. */
struct cw_sharers_totals {
	uint64_t delayed_ns[CW_CAUSE_COUNT];
	size_t count;
	struct {
		struct cw_identity identity;
		double ratio;      /* recent waiting time, in seconds per second */
	} worst[CW_WORST_SHARERS]; /* the worst first */
};
