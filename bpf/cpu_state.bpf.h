/* What the programs remember about each CPU, and the agent never reads. */
#pragma once

#include "sources.bpf.h"

#define STINTS 8
#define VERDICT_SLOTS 64
#define UNCHANGED_SLOTS 8
#define WAITER_SLOTS 32
/* A power of two, so that the verifier can bound an index. */
#define SOFTIRQ_SLOTS 16

struct errand {
	struct author author;
	struct cw_stack stack;
};

/* A stretch of an intruder's CPU time that has not yet been matched to a waiting thread. */
struct stint {
	struct author author;
	__u64 from_ns, until_ns;
	enum cw_loss loss;
	enum cw_reason reason;
};

/* The most recent long run of a thread on a shared CPU. */
struct hog {
	struct author author;
	__u64 from_ns, until_ns;
};

/* How long a thread has waited behind the owner's other threads, within one window. */
struct waiter {
	__u32 tid;
	__u32 window;
	__u64 waited_ns;
};

/* Times are by the runqueue's clock. The owner's threads had the CPU from `back_ns` on. */
struct timeline {
	__u64 owned_since_ns; /* the meter's value when this timeline began */
	__u64 earliest_ns;
	__u64 earlier_back_ns; /* the owner's previous run was from then until `left_ns` */
	__u64 left_ns;
	__u64 back_ns;
	__u64 switched_ns;
	__u64 idle_since_ns;
	__u64 idle_ns;      /* since `left_ns`, and not yet counted */
	__u64 throttled_ns; /* the kernel's total for the owner, at `left_ns` */
	bool is_away;
	bool left_runnable;
	__u32 window;
	__u64 window_start_ns;
	__u64 last_wait_ns;   /* when the last wait ended */
	__u64 most_waited_ns; /* by any one thread in that window */
	struct waiter waiters[WAITER_SLOTS];

	/* Limits the samples that are sent of each kind of loss. Uses the monotonic clock. */
	struct {
		__u64 window_start_ns;
		__u64 longest_ns;
	} sent[CW_LOSS_COUNT];
};

enum verdict {
	VERDICT_SHARES, /* the CPU has no owner */
	VERDICT_OWNS,
	VERDICT_INTRUDES,
};

/* A cached verdict on one cgroup, which saves most context switches a hash lookup. */
struct finding {
	__u64 serial;
	__u64 container_id;
	__u32 generation;
	__u16 verdict;   /* enum verdict */
	__u16 following; /* enum cw_following */
};

/*
 * This is one map, because each lookup adds a few nanoseconds to every context switch. What every
 * switch reads comes first, so that it is mostly on one page.
 */
struct activity {
	__u64 unchanged[UNCHANGED_SLOTS]; /* the traits of threads that agreed with `threads` */
	struct finding findings[VERDICT_SLOTS];

	/* Used on CPUs that have no owner. Times are by the runqueue's clock. */
	__u64 busy_since_ns;
	struct hog user_hog, kernel_hog;

	/* Used on CPUs that have an owner. */
	bool is_served; /* the fair server has picked the thread that runs */
	bool handler_has_call;
	__u32 worker_tid; /* the kworker that runs `work` */
	enum cw_reason tick_reason;
	struct timeline timeline;
	__u32 last_stint;
	__u64 blamed_until_ns;
	struct errand handler, work;
	struct author softirq, raised[SOFTIRQ_SLOTS];
	struct author kick;      /* the last sender of an IPI that carries no function call */
	struct cw_stack sleeper; /* scratch space for the stack of a thread that wakes from I/O */
	struct stint stints[STINTS];
} __attribute__((aligned(64)));

/* The agent sets max_entries to the number of possible CPUs. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, CW_ABI_CPUS);
	__type(key, __u32);
	__type(value, struct activity);
} activities SEC(".maps");

static __always_inline struct activity *activity_of(__u32 cpu)
{
	return bpf_map_lookup_elem(&activities, &cpu);
}

static __always_inline struct activity *this_activity(void)
{
	return activity_of(bpf_get_smp_processor_id());
}

/* What a CPU is running at this moment. Only that CPU reads and writes it. */
struct running {
	__u32 tid;          /* quicker to read than bpf_get_current_task_btf() is to call */
	__u32 softirq_task; /* 1 + the tid of the thread that is in a softirq, or 0 */
	bool in_handler;
	bool is_timed; /* the handler's time counts against the CPU's owner */
	bool is_calm;  /* the owner runs, and its switches to itself need no counting */
} __attribute__((aligned(64)));

/* Every interrupt on every CPU writes this, so it is a variable, which needs no lookup. */
static struct running running_on[CW_ABI_CPUS];

static __always_inline struct running *running_here(void)
{
	return &running_on[bpf_get_smp_processor_id() % CW_ABI_CPUS];
}
