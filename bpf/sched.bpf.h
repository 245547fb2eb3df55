/*
 * Catches a container's thread as it is switched in on a CPU that the agent did not give it. The
 * test is against the agent's decision, since the kernel's own mask is what may be wrong.
 *
 * This runs on every context switch, under the runqueue lock: it allocates nothing. It cannot see
 * a thread that sleeps, or one that keeps its CPU; the write watch and the sweep cover those.
 */
#pragma once

#include "stalls.bpf.h"

/* A thread that the agent has not acknowledged is reported no more often than this. */
#define REPEAT_NS 1000000000ULL

/* When each thread was last reported. The agent acknowledges by deleting the entry. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, __u32);
	__type(value, __u64);
} reported SEC(".maps");

#define CLEARED_BITS 6

/* The cgroups that were lately found to be allowed on a CPU. It spares most switches the hash. */
struct cleared {
	struct {
		__u64 cgroup_id;
		__u64 generation;
	} slots[1 << CLEARED_BITS];
};

/* By CPU id. The agent sizes it to the machine. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, CW_ABI_CPUS);
	__type(key, __u32);
	__type(value, struct cleared);
} cleared SEC(".maps");

/* The agent adds one after each change to `cgroups`. */
volatile __u64 generation;

static __always_inline bool forbids(const struct cw_cgroup_entry *entry, __u32 cpu)
{
	return entry && !(entry->allowed_mask[cpu / 64 % CW_ABI_MASK_WORDS] >> (cpu % 64) & 1);
}

/*
 * A task that is being attached shows its new cgroup before it has left its old CPU. Its record
 * is written after the move; when a whole process moves, only the leader's is.
 */
static __always_inline bool is_attached(struct task_struct *task, __u64 container_id)
{
	struct cw_task_entry *leader = record_of(task->group_leader);
	struct cw_task_entry *own = record_of(task);

	if (leader && leader->state != CW_TASK_INSIDE)
		return false;
	if (own)
		return own->container_id == container_id && own->state == CW_TASK_INSIDE;
	return leader && leader->container_id == container_id;
}

static __always_inline void report_stray(struct task_struct *task, __u64 container_id, __u32 cpu)
{
	struct cw_violation violation = {
		.type = CW_VIOLATION_WRONG_CPU,
		.container_id = container_id,
		.cpu = cpu,
	};
	__u32 tid = task->pid;
	__u64 now, *last;

	/* Cpuset changes pass over exiting tasks. */
	if ((task->flags & PF_EXITING) || !is_attached(task, container_id))
		return;
	/* An update recycles the old element at once, so the first look may have been torn. */
	if (!forbids(bpf_map_lookup_elem(&cgroups, &violation.container_id), cpu))
		return;

	now = bpf_ktime_get_ns();
	last = bpf_map_lookup_elem(&reported, &tid);
	if (last && now - *last < REPEAT_NS) {
		COUNT(sightings_deduplicated);
		return;
	}
	/* Before the report, or the agent's acknowledgement could come first. */
	bpf_map_update_elem(&reported, &tid, &now, BPF_ANY);
	if (!report(task, &violation))
		bpf_map_delete_elem(&reported, &tid);
}

static __always_inline void check_on_shared_cpu(struct task_struct *task, __u32 cpu)
{
	struct cleared *known = bpf_map_lookup_elem(&cleared, &cpu);
	__u64 id = cgroup_of(task)->kn->id, as_of = generation;
	/* Fibonacci hashing: the ids of siblings are evenly spaced. */
	__u32 slot = id * 0x9e3779b97f4a7c15ULL >> (64 - CLEARED_BITS);
	struct place place;

	if (!known ||
	    (known->slots[slot].cgroup_id == id && known->slots[slot].generation == as_of))
		return;
	place = place_of(task);
	if (forbids(place.entry, cpu)) {
		report_stray(task, place.container_id, cpu);
	} else {
		/* Not `id`: the task may have moved since. */
		known->slots[slot].cgroup_id = place.cgroup_id;
		known->slots[slot].generation = as_of;
	}
}

/* Returns whether it is an intruder. */
static __always_inline bool check_on_exclusive_cpu(struct task_struct *task, __u32 cpu,
						   __u64 owner_id)
{
	struct place place;

	/* An owner on its own CPU, the switch that matters most, needs no look in the hash. */
	if (cgroup_of(task)->kn->id == owner_id)
		return false;
	place = place_of(task);
	if (forbids(place.entry, cpu))
		report_stray(task, place.container_id, cpu);
	return place.container_id != owner_id;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(cw_switch, bool preempt, struct task_struct *previous, struct task_struct *next)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct cw_meter *meter = bpf_map_lookup_elem(&meters, &cpu);
	__u64 owner_id = meter ? meter->owner_id : 0;
	bool is_idle = !next->pid, intrudes;

	if (!meter || !owner_id) {
		if (!is_idle)
			check_on_shared_cpu(next, cpu);
		return 0;
	}
	intrudes = !is_idle && check_on_exclusive_cpu(next, cpu, owner_id);
	meter_switch(meter, previous, intrudes);
	follow_waits(meter, cpu, previous, next, !is_idle && !intrudes);
	return 0;
}
