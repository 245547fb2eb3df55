/*
 * What the BPF programs and the agent share. Fields have fixed widths and no implicit padding;
 * their names are what `bpftool map dump` shows.
 */
#pragma once

#include <linux/types.h>

/*
 * Part of the pin directory's name. Bump it when a layout changes, because libbpf reuses a pinned
 * map whatever its layout.
 */
#define CW_ABI_VERSION 1

#define CW_ABI_CPUS 1024
#define CW_ABI_MASK_WORDS (CW_ABI_CPUS / 64)
#define CW_MAX_CONTAINERS 4096
#define CW_ABI_PATH_SIZE 1024
#define CW_ABI_COMMAND_SIZE 16
#define CW_ABI_EXITS 512

/* Map `cgroups`, by the id of a container's cgroup in the cpuset hierarchy. */
struct cw_cgroup_entry {
	char container[128];   /* namespace/pod/name, for people; cut to fit */
	char allowed_cpus[64]; /* the mask as a list, for people; cut to fit */
	__u64 allowed_mask[CW_ABI_MASK_WORDS];
};
_Static_assert(sizeof(struct cw_cgroup_entry) == 320, "layout changed: bump CW_ABI_VERSION");

enum cw_pool {
	CW_POOL_OFFLINE,
	CW_POOL_SHARED,
	CW_POOL_RESERVED,
	CW_POOL_EXCLUSIVE,
};

/* Map `cpus`, by CPU id. */
struct cw_cpu_entry {
	enum cw_pool pool;
	char owner[124]; /* of an exclusive CPU; empty while its container is not running */
	__u64 owner_cgroup_id;
};
_Static_assert(sizeof(struct cw_cpu_entry) == 136, "layout changed: bump CW_ABI_VERSION");

enum cw_task_state {
	CW_TASK_INSIDE,
	CW_TASK_ESCAPED,
	CW_TASK_ESCAPE_REPORTED,
};

/*
 * Map `tasks`, in task storage: the container that a task belongs to, even after it has escaped.
 * Every ABI version starts with the same two ids, so that an agent can take over the records of
 * another version.
 */
struct cw_task_entry {
	__u64 container_id;
	__u64 home_id;   /* the cgroup it was last seen in, at or below its container's */
	__u32 mover_pid; /* the process that moved the task out; 0 if unknown */
	enum cw_task_state state;
	__u64 request_reported; /* the task's request for only reserved CPUs has been reported */
};
_Static_assert(sizeof(struct cw_task_entry) == 32, "layout changed: bump CW_ABI_VERSION");

/* Map `counters`: one entry, for each CPU. */
struct cw_bpf_counters {
	__u64 sightings_dropped;
	__u64 sightings_deduplicated;
	__u64 cgroup_events_dropped;
	__u64 task_records_failed;
};
_Static_assert(sizeof(struct cw_bpf_counters) == 32, "layout changed: bump CW_ABI_VERSION");

enum cw_intruder {
	CW_INTRUDER_CONTAINER,
	CW_INTRUDER_HOST,
	CW_INTRUDER_KERNEL,
	CW_INTRUDER_COUNT,
};

/* The time that exclusive CPUs have spent on anything but their owners. */
struct cw_losses {
	__u64 stolen_ns[CW_INTRUDER_COUNT];
	__u64 interrupts;   /* from devices */
	__u64 interrupt_ns; /* in their handlers, and in softirqs */
};

/* Map `meters`, by CPU id. The agent mmaps it, and writes only the first two fields. */
struct cw_meter {
	__u64 owner_id; /* 0 stops the meter */
	__u64 owned_since_ns;
	__u64 counted_until_ns;
	__u64 intruding; /* the last task that was switched in is an intruder */
	__u64 stint_start_ns;
	__u64 irq_start_ns;
	__u64 softirq_start_ns;
	__u64 window_start_ns;
	__u64 longest_ns; /* of the samples in that window */
	__u64 stints_dropped;
	struct cw_losses losses; /* summed over all the owners that the CPU has had */
	__u64 unused;            /* so that no two CPUs share a cache line */
};
_Static_assert(sizeof(struct cw_meter) == 128, "layout changed: bump CW_ABI_VERSION");

/* Whether the task that has the CPU may be an intruder, whose time is not yet counted. */
static inline _Bool cw_meter_is_unflushed(const volatile struct cw_meter *meter)
{
	return meter->intruding || meter->counted_until_ns < meter->owned_since_ns;
}

/* Each way in which an owner loses time. The first three are the classes of intruder. */
enum cw_loss {
	CW_LOSS_CONTAINER = CW_INTRUDER_CONTAINER,
	CW_LOSS_HOST = CW_INTRUDER_HOST,
	CW_LOSS_KERNEL = CW_INTRUDER_KERNEL,
	CW_LOSS_OWN_THREADS,
	CW_LOSS_REAL_TIME_LIMIT,
	CW_LOSS_QUOTA,
	CW_LOSS_DEVICES,
	CW_LOSS_SOFTIRQS,
	CW_LOSS_TICK,
	CW_LOSS_IPIS,
	CW_LOSS_HYPERVISOR,
	CW_LOSS_FAULTS,
	CW_LOSS_RECLAIM,
	CW_LOSS_COMPACTION,
	CW_LOSS_DISK,
	CW_LOSS_COUNT,
};

/* A shorter wait is the ordinary cost of waking a thread. */
#define CW_SHORTEST_STALL_NS 10000

/* Bucket i counts the stalls of at most 10^i times the first bound; the last has no bound. */
#define CW_STALL_BUCKETS 6
#define CW_STALL_FIRST_BOUND_NS 100000

struct cw_stall_counts {
	__u64 lost_ns[CW_LOSS_COUNT];    /* BPF leaves intruders and the hypervisor at 0 here */
	__u64 delayed_ns[CW_LOSS_COUNT]; /* the part for which one of the owner's threads waited */
	__u64 buckets[CW_STALL_BUCKETS];
	__u64 stalled_ns;
};

/* Map `stalls`, by CPU id. The agent mmaps it. It is not pinned. */
struct cw_stall_meter {
	struct cw_stall_counts counts; /* summed over all the owners that the CPU has had */
	__u64 longest_ns;              /* the longest stall since the agent last reset this */
	__u64 unused[2];               /* so that no two CPUs share a cache line */
};
_Static_assert(sizeof(struct cw_stall_meter) % 64 == 0, "pad it to whole cache lines");

/* Ring `samples`: a long stretch that an exclusive CPU's owner has lost. */
struct cw_sample {
	__u64 end_ns; /* or the time of sampling, if the stretch has not ended */
	__u64 length_ns;
	__u64 owner_id;
	__u64 container_id; /* of an intruder, or 0 */
	__u32 pid;          /* these two and `command` say who had the CPU, if anyone */
	__u32 tid;
	__u32 cpu;
	enum cw_loss loss;
	__u32 waiter_tid; /* the owner's thread that waited, if known */
	__u32 unused;
	char command[CW_ABI_COMMAND_SIZE];
	char waiter[CW_ABI_COMMAND_SIZE];
};

/* Why a source of lost time was able to take the CPU, in cases where that changes the advice. */
enum cw_reason {
	CW_REASON_NONE,
	CW_REASON_FAIR_SERVER,
	CW_REASON_PER_CPU,
	CW_REASON_NO_SENDER,
	/* These keep the tick running on a CPU of nohz_full=. */
	CW_REASON_POSIX_TIMER,
	CW_REASON_PERF_EVENTS,
	CW_REASON_THREADS,
	CW_REASON_UNSTABLE_CLOCK,
	CW_REASON_RCU,
	CW_REASON_QUOTA,
	CW_REASON_COUNT,
};

#define CW_SOFTIRQS 10
#define CW_STACK_DEPTH 12

struct cw_stack {
	__u64 frames[CW_STACK_DEPTH]; /* innermost first, and then 0 */
};

/* Maps `owner_sources` and `sharer_sources`, which the agent empties each second. */
struct cw_source_key {
	__u64 victim_id;
	__u64 cgroup_key;  /* the author's, in the map `ancestries`; or 0 */
	__u64 function;    /* an address, or a softirq's number plus one, or 0 */
	__u64 command_key; /* tells commands apart */
	enum cw_loss loss;
	enum cw_reason reason;
};

struct cw_source_entry {
	__u64 count;
	__u64 lost_ns;
	__u64 delayed_ns;
	/* `command` and `stack` describe this longest occurrence. */
	__u64 longest_ns;
	char command[CW_ABI_COMMAND_SIZE]; /* of a thread or a device */
	struct cw_stack stack;
};

#define CW_ANCESTORS 8

/*
 * Map `ancestries`: an author's cgroup and its ancestors, innermost first. The entry outlasts the
 * cgroups.
 */
struct cw_ancestry {
	__u64 ids[CW_ANCESTORS]; /* in the cpuset hierarchy */
	char names[CW_ANCESTORS][96];
	__u64 level; /* how many names its whole path has */
};

/* Map `symbols`: one entry. */
struct cw_symbol {
	char name[64];
};

/* Map `exits`, by pid modulo CW_ABI_EXITS: a process as it was when it exited. */
struct cw_exit_entry {
	__u64 start_ns; /* CLOCK_BOOTTIME */
	__u32 pid;
	__u16 cgroup_levels;
	__u8 cgroup_names; /* how many of the levels fitted */
	__u8 is_reused;    /* the process that had this slot before had the same pid */
	char command[CW_ABI_COMMAND_SIZE];
	char cgroup[768]; /* the names on its path, innermost first, each with a terminator */
};

enum cw_violation_type {
	CW_VIOLATION_WRONG_CPU,  /* a thread was switched in on `cpu` */
	CW_VIOLATION_WRONG_MASK, /* a thread's affinity reaches outside its container's CPUs */
	CW_VIOLATION_RESERVED_REQUEST, /* a process has asked to run on reserved CPUs only */
	CW_VIOLATION_ESCAPE,
	/* A thread was moved back with its process, but not into its own cgroup. */
	CW_VIOLATION_DISPLACED,
	CW_VIOLATION_SUSPECTED, /* no violation yet; only wakes the agent to scan again */
};

/* Ring `sightings`: something for the agent to look at. */
struct cw_violation {
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u64 container_id;
	__u64 home_id;
	__u32 pid;
	__u32 tid;
	__u32 mover_pid;
	__u16 cpu;
	__u8 type;      /* enum cw_violation_type */
	__u8 repeated;  /* this escape, or that of the task's parent, was reported before */
	__u32 alone;    /* the thread has left without the rest of its process */
	__u32 relapsed; /* the task left again just after the agent moved it back */
	char command[CW_ABI_COMMAND_SIZE];
};

/* What the iterator `cw_census` writes for each matching thread. */
struct cw_member {
	__u64 container_id;
	__u64 pid;
};

/* How many threads the agent follows, of all containers together. */
#define CW_MAX_THREADS 32768
/*
 * Or-ed into a tid in the map `reported`, so that thread events and violations have separate keys.
 */
#define CW_THREAD_REPORT (1U << 30)

/* Map `followed`: which of a container's threads are announced. */
enum cw_following {
	CW_FOLLOW_NONE,
	CW_FOLLOW_KNOWN,  /* threads that have an entry in `threads` */
	CW_FOLLOW_PINNED, /* also threads that are bound to one CPU */
	CW_FOLLOW_ALL,
};

/* Map `threads`, by thread id: a thread as the agent last saw it. It is not pinned. */
struct cw_thread_entry {
	__u64 container_id;
	__u32 cpu_count;
	__u32 priority; /* the SCHED_FIFO priority that the agent gave, or 0 */
	char name[CW_ABI_COMMAND_SIZE];
	__u64 mask[CW_ABI_MASK_WORDS];
};

enum cw_thread_event_type {
	CW_THREAD_NAMED,   /* it was born, renamed or moved here */
	CW_THREAD_ARRIVED, /* it was moved here with the other threads of its process */
	CW_THREAD_CHANGED, /* it differs from its entry, or has none */
	CW_THREAD_LEFT,
	CW_THREAD_ENDED,
	CW_THREAD_CROWDED, /* the thread competes for its CPU, and `cpu` is less loaded */
};

/* Ring `thread_events`. */
struct cw_thread_event {
	__u64 time_ns;
	__u64 container_id;
	__u32 pid;
	__u32 tid;
	__u32 cpu_count; /* in its affinity */
	__u16 cpu;
	__u16 type; /* enum cw_thread_event_type */
	char name[CW_ABI_COMMAND_SIZE];
};

/* The load of a CPU that must get no more threads: it runs a real-time thread, or is unmeasured. */
#define CW_FULL_LOAD 0xffff

/* Map `runqueues`, by CPU id. The CPUs among which an owner's threads are spread form a ring. */
struct cw_runqueue {
	__u32 spreads;
	__u32 peer; /* the next in the ring */
	__u32 next_look;
	__u32 load; /* its runnable threads, at the last switch */
	__u64 looked_ns;
	__u64 unused[5]; /* so that no two CPUs share a cache line */
};

enum cw_cgroup_event_type {
	CW_CGROUP_MADE,
	CW_CGROUP_REMOVED,
	CW_CGROUP_ENTERED, /* a task entered a cgroup that is in no known container */
	/*
	 * The same through CLONE_INTO_CGROUP; `path` is only the name of the pod container's
	 * cgroup.
	 */
	CW_CGROUP_BORN_INTO,
};

/* Ring `cgroup_events`. A record ends with its path's terminator. */
struct cw_cgroup_event {
	__u64 time_ns;
	__u64 type;                  /* enum cw_cgroup_event_type */
	char path[CW_ABI_PATH_SIZE]; /* from the root of the cpuset hierarchy */
};
