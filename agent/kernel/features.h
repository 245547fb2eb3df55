/* What this kernel lacks or forbids, by probing it. */
#pragma once

#include "base/error.h"

#define CW_KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct btf;

/* Says why our BPF programs failed to load with `code`. Returns -errno. */
int cw_kernel_explain_refusal(int code, struct cw_error *error);

/* Whether the lock of a BPF ring buffer can sleep, here or in the kernel that `btf` describes. */
bool cw_kernel_has_sleeping_rings(void);
bool cw_btf_has_sleeping_rings(const struct btf *btf);

/* Scheduler behaviour that no file in /proc or /sys shows. { 0 } describes Linux 6.1. */
struct cw_scheduler_features {
	bool has_fair_server;
	bool ignores_rt_limit; /* sched_rt_runtime_us throttles nothing */
	bool ticks_for_quota;
};

struct cw_scheduler_features cw_kernel_scheduler_features(void);
