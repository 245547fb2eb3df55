#include "model/loss.h"

const struct cw_loss_info cw_loss_kinds[CW_LOSS_COUNT] = {
	[CW_LOSS_CONTAINER] = {
		.name = "container",
		.cause = CW_CAUSE_CONTAINER,
		.words = "other containers",
		.cure = "Find what widens their cpusets in 'cpuwarden events', or have the kernel keep "
			"them off with --shield partition.",
	},
	[CW_LOSS_HOST] = {
		.name = "host",
		.cause = CW_CAUSE_HOST,
		.words = "processes of the host",
		.cure = "Keep them off with --shield host.",
	},
	[CW_LOSS_KERNEL] = {
		.name = "kernel",
		.cause = CW_CAUSE_KERNEL,
		.words = "kernel threads",
		.cure = "Move those that can move with --shield host,irq, and see 'cpuwarden audit' "
			"for the rest.",
	},
	[CW_LOSS_OWN_THREADS] = {
		.name = "own_threads",
		.cause = CW_CAUSE_OWN_THREADS,
		.words = "its own threads",
		.cure = "Give each busy thread a CPU of its own, as with --thread 'NAME=own' "
			"--thread '*=rest'.",
	},
	[CW_LOSS_REAL_TIME_LIMIT] = {
		.name = "real_time_limit",
		.cause = CW_CAUSE_THROTTLED,
		.words = "real-time throttling",
		.cure = "Run the poller under the normal policy, or lift the limit with "
			"'sysctl kernel.sched_rt_runtime_us=-1'.",
	},
	[CW_LOSS_QUOTA] = {
		.name = "quota",
		.cause = CW_CAUSE_THROTTLED,
		.words = "throttling by a CPU quota",
		.cure = "Raise or remove the quota of its cgroup, or of one above it.",
	},
	[CW_LOSS_DEVICES] = {
		.name = "devices",
		.cause = CW_CAUSE_INTERRUPTS,
		.words = "device interrupts",
		.cure = "Move them with --shield irq.",
	},
	[CW_LOSS_SOFTIRQS] = {
		.name = "softirqs",
		.cause = CW_CAUSE_INTERRUPTS,
		.words = "softirqs",
		.cure = "Move network queues with --shield irq, and RCU callbacks with rcu_nocbs=.",
	},
	[CW_LOSS_TICK] = {
		.name = "tick",
		.cause = CW_CAUSE_INTERRUPTS,
		.words = "the tick and timers",
		.cure = "Boot with nohz_full= for these CPUs, and run one thread on each.",
	},
	[CW_LOSS_IPIS] = {
		.name = "ipis",
		.cause = CW_CAUSE_INTERRUPTS,
		.words = "interrupts from other CPUs",
		.cure = "Most flush the TLB: have its other threads unmap less memory, and turn NUMA "
			"balancing off.",
	},
	[CW_LOSS_HYPERVISOR] = {
		.name = "hypervisor",
		.cause = CW_CAUSE_HYPERVISOR,
		.words = "the hypervisor",
		.cure = "Give this machine's virtual CPUs dedicated CPUs of its host.",
	},
};

const char *cw_cause_name(enum cw_cause cause)
{
	static const char *const names[CW_CAUSE_COUNT] = {
		"own_threads", "throttled",  "container",  "host",
		"kernel",      "interrupts", "hypervisor",
	};

	return names[cause];
}

bool cw_cause_sum(enum cw_cause cause, const __u64 lost_ns[CW_LOSS_COUNT],
		  const bool is_unknown[CW_LOSS_COUNT], uint64_t *sum_ns)
{
	*sum_ns = 0;
	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++) {
		if (cw_loss_kinds[loss].cause != cause)
			continue;
		if (is_unknown[loss])
			return false;
		*sum_ns += lost_ns[loss];
	}
	return true;
}
