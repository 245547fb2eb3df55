/*
 * What the BPF programs and the agent share. Fields have fixed widths and no implicit padding;
 * their names are what `bpftool map dump` shows.
 */
#pragma once

#include <linux/types.h>

/* Names the pin directory. libbpf reuses a pinned map whatever its layout, so bump it on change. */
#define CW_ABI_VERSION 1

#define CW_ABI_CPUS 1024
#define CW_ABI_MASK_WORDS (CW_ABI_CPUS / 64)
#define CW_MAX_CONTAINERS 4096
#define CW_ABI_PATH_SIZE 1024
#define CW_ABI_COMMAND_SIZE 16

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

/* Map `tasks`, in each task's own storage: the container that it belongs to, wherever it is. */
struct cw_task_entry {
	__u64 container_id;
	__u64 home_id;   /* the cgroup it was last seen in, at or below its container's */
	__u32 mover_pid; /* who took it out; 0 if unknown */
	enum cw_task_state state;
	__u64 request_reported; /* it asks only for reserved CPUs, and the agent has been told */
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

enum cw_sighting_type {
	CW_SIGHTING_WRONG_CPU,        /* a thread was switched in on `cpu` */
	CW_SIGHTING_WRONG_MASK,       /* a thread's affinity reaches outside its container's CPUs */
	CW_SIGHTING_RESERVED_REQUEST, /* a process has asked to run on reserved CPUs only */
	CW_SIGHTING_ESCAPE,
};

/* Ring `sightings`: something for the agent to look at. */
struct cw_sighting {
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u64 container_id;
	__u64 home_id;
	__u32 pid;
	__u32 tid;
	__u32 mover_pid;
	__u16 cpu;
	__u8 type;     /* enum cw_sighting_type */
	__u8 repeated; /* this escape, or the one that the task was born into, was reported before
			*/
	char command[CW_ABI_COMMAND_SIZE];
};

enum cw_cgroup_event_type {
	CW_CGROUP_MADE,
	CW_CGROUP_REMOVED,
	CW_CGROUP_ENTERED, /* a task entered a cgroup that is in no known container; has no path */
};

/* Ring `cgroup_events`. A record ends with its path's terminator. */
struct cw_cgroup_event {
	__u64 time_ns;
	__u64 type;                  /* enum cw_cgroup_event_type */
	char path[CW_ABI_PATH_SIZE]; /* from the root of the cpuset hierarchy */
};
