/* The maps and the helpers that all the programs share. */
#pragma once

#include "cpuwarden/abi.h"
#include "kernel.bpf.h"

/* How far below its container a cgroup may be and still be recognised. */
#define MAX_NESTING 32

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, CW_MAX_CONTAINERS);
	__type(key, __u64);
	__type(value, struct cw_cgroup_entry);
} cgroups SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct cw_task_entry);
} tasks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cw_bpf_counters);
} counters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 * 1024);
} sightings SEC(".maps");

/* Only for bpftool: no program reads it. The agent sets max_entries to the number of CPUs. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, CW_ABI_CPUS);
	__type(key, __u32);
	__type(value, struct cw_cpu_entry);
} cpus SEC(".maps");

/* The id of the hierarchy that has the cpuset controller; 0 is cgroup v2. */
const volatile int hierarchy_id;
/* The level of the shallowest container. Tasks above it cost no lookup. */
int top_level = __INT_MAX__;

/* How many words of a task's affinity mask the machine uses. */
const volatile __u32 mask_words;

/*
 * Changes whenever any thread's command or cgroups do. It has a cache line to itself, because every
 * exec writes it, and exclusive CPUs read the other variables.
 */
static struct {
	__u32 value;
} __attribute__((aligned(64))) author_epoch;

static __always_inline void note_author_change(void)
{
	__sync_fetch_and_add(&author_epoch.value, 1);
}

#define COUNT(field)                                                                               \
	do {                                                                                       \
		__u32 zero = 0;                                                                    \
		struct cw_bpf_counters *mine = bpf_map_lookup_elem(&counters, &zero);              \
		if (mine)                                                                          \
			__sync_fetch_and_add(&mine->field, 1);                                     \
	} while (0)

/* Where a task is. `entry` is NULL, and `container_id` 0, outside every container. */
struct place {
	__u64 cgroup_id;
	__u64 container_id;
	struct cw_cgroup_entry *entry;
	bool too_deep; /* the cgroup is nested too deeply to tell */
};

/* On v2 use dfl_cgrp: where the controller is off, the cpuset css belongs to an ancestor. */
static __always_inline struct cgroup *cgroup_in(struct css_set *cgroups)
{
	return hierarchy_id ? cgroups->subsys[0]->cgroup : cgroups->dfl_cgrp;
}

static __always_inline struct cgroup *cgroup_of(struct task_struct *task)
{
	return cgroup_in(task->cgroups);
}

static __always_inline struct place place_in(struct cgroup *cgroup)
{
	struct place place = { .cgroup_id = cgroup->kn->id };

	for (int i = 0; i <= MAX_NESTING; i++) {
		__u64 id;

		if (cgroup->level < top_level)
			return place;
		id = cgroup->kn->id;
		place.entry = bpf_map_lookup_elem(&cgroups, &id);
		if (place.entry) {
			place.container_id = id;
			return place;
		}
		cgroup = cgroup->self.parent->cgroup;
	}
	place.too_deep = true;
	return place;
}

static __always_inline struct place place_of(struct task_struct *task)
{
	return place_in(cgroup_of(task));
}

static __always_inline struct cw_task_entry *record_of(struct task_struct *task)
{
	return bpf_task_storage_get(&tasks, task, 0, 0);
}

static __always_inline bool reaches_outside(const struct cpumask *mask, const __u64 *bounds)
{
	__u64 words[CW_ABI_MASK_WORDS] = { 0 };
	__u64 outside = 0;

	bpf_probe_read_kernel(words, mask_words * sizeof(__u64), mask);
	for (int i = 0; i < CW_ABI_MASK_WORDS; i++)
		outside |= words[i] & ~bounds[i];
	return outside != 0;
}

static __always_inline bool is_real_time(struct task_struct *task)
{
	return task->policy == SCHED_FIFO || task->policy == SCHED_RR;
}

static __always_inline bool mask_has(const __u64 *mask, __u32 cpu)
{
	return mask[cpu / 64 % CW_ABI_MASK_WORDS] >> (cpu % 64) & 1;
}

/* Sends `violation`, about `task`, to the agent. Returns false if the ring is full. */
static __always_inline bool report(struct task_struct *task, struct cw_violation *violation)
{
	violation->time_ns = bpf_ktime_get_ns();
	violation->pid = task->tgid;
	violation->tid = task->pid;
	bpf_probe_read_kernel_str(violation->command, sizeof(violation->command), task->comm);
	if (bpf_ringbuf_output(&sightings, violation, sizeof(*violation), 0) == 0)
		return true;
	COUNT(sightings_dropped);
	return false;
}
