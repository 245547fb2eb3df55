#include "model/loss.h"

#include <string.h>

const struct cw_loss_info cw_loss_kinds[CW_LOSS_COUNT] = {
	[CW_LOSS_CONTAINER] = {
		.name = "container",
		.cause = CW_CAUSE_CONTAINER,
		.words = "other containers",
	},
	[CW_LOSS_HOST] = {
		.name = "host",
		.cause = CW_CAUSE_HOST,
		.words = "processes of the host",
	},
	[CW_LOSS_KERNEL] = {
		.name = "kernel",
		.cause = CW_CAUSE_KERNEL,
		.words = "kernel threads",
	},
	[CW_LOSS_OWN_THREADS] = {
		.name = "own_threads",
		.cause = CW_CAUSE_OWN_THREADS,
		.words = "its own threads",
	},
	[CW_LOSS_REAL_TIME_LIMIT] = {
		.name = "real_time_limit",
		.cause = CW_CAUSE_THROTTLED,
		.words = "real-time throttling",
		.is_owners_only = true,
	},
	[CW_LOSS_QUOTA] = {
		.name = "quota",
		.cause = CW_CAUSE_THROTTLED,
		.words = "throttling by a CPU quota",
	},
	[CW_LOSS_DEVICES] = {
		.name = "devices",
		.cause = CW_CAUSE_INTERRUPTS,
		.words = "device interrupts",
		.is_owners_only = true,
	},
	[CW_LOSS_SOFTIRQS] = {
		.name = "softirqs",
		.cause = CW_CAUSE_INTERRUPTS,
		.words = "softirqs",
		.is_owners_only = true,
	},
	[CW_LOSS_TICK] = {
		.name = "tick",
		.cause = CW_CAUSE_INTERRUPTS,
		.words = "the tick and timers",
		.is_owners_only = true,
	},
	[CW_LOSS_IPIS] = {
		.name = "ipis",
		.cause = CW_CAUSE_INTERRUPTS,
		.words = "interrupts from other CPUs",
		.is_owners_only = true,
	},
	[CW_LOSS_HYPERVISOR] = {
		.name = "hypervisor",
		.cause = CW_CAUSE_HYPERVISOR,
		.words = "the hypervisor",
		.is_owners_only = true,
	},
	[CW_LOSS_FAULTS] = {
		.name = "faults",
		.cause = CW_CAUSE_MEMORY,
		.words = "page faults",
		.is_owners_only = true,
	},
	[CW_LOSS_RECLAIM] = {
		.name = "reclaim",
		.cause = CW_CAUSE_MEMORY,
		.words = "reclaiming memory",
	},
	[CW_LOSS_COMPACTION] = {
		.name = "compaction",
		.cause = CW_CAUSE_MEMORY,
		.words = "compacting memory",
	},
	[CW_LOSS_DISK] = {
		.name = "disk",
		.cause = CW_CAUSE_DISK,
		.words = "waiting for a disk",
	},
};

const struct cw_reason_info cw_reasons[CW_REASON_COUNT] = {
	[CW_REASON_FAIR_SERVER] = { "fair_server", "run by the fair server" },
	[CW_REASON_PER_CPU] = { "per_cpu", "bound to this CPU" },
	[CW_REASON_NO_SENDER] = { "no_sender", "from a sender that this kernel cannot name" },
	[CW_REASON_POSIX_TIMER] = { "posix_timer", "kept on by a timer of CPU time" },
	[CW_REASON_PERF_EVENTS] = { "perf_events", "kept on by a profiler" },
	[CW_REASON_THREADS] = { "threads", "kept on by a second thread" },
	[CW_REASON_UNSTABLE_CLOCK] = { "unstable_clock", "kept on by an unstable clock" },
	[CW_REASON_RCU] = { "rcu", "kept on by RCU" },
	[CW_REASON_QUOTA] = { "quota", "kept on by a CPU quota" },
};

enum cw_loss cw_loss_named(const char *name)
{
	enum cw_loss loss = 0;

	while (loss < CW_LOSS_COUNT && strcmp(cw_loss_kinds[loss].name, name) != 0)
		loss++;
	return loss;
}

enum cw_reason cw_reason_named(const char *name)
{
	enum cw_reason reason = CW_REASON_COUNT - 1;

	while (reason && strcmp(cw_reasons[reason].name, name) != 0)
		reason--;
	return reason;
}

const char *cw_cause_name(enum cw_cause cause)
{
	static const char *const names[CW_CAUSE_COUNT] = {
		"own_threads", "throttled",  "container", "host", "kernel",
		"interrupts",  "hypervisor", "memory",    "disk",
	};

	return names[cause];
}

bool cw_cause_sum(enum cw_cause cause, const __u64 lost_ns[CW_LOSS_COUNT],
		  const bool is_unknown[CW_LOSS_COUNT], uint64_t *sum_ns)
{
	bool is_known = false;

	*sum_ns = 0;
	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++) {
		if (cw_loss_kinds[loss].cause != cause)
			continue;
		is_known |= !is_unknown[loss];
		*sum_ns += lost_ns[loss];
	}
	return is_known;
}
