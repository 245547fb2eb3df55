/*
 * Catches a container's thread as it is switched in on a CPU that the agent did not give it. The
 * test is against the agent's decision, since the kernel's own mask is what may be wrong.
 *
 * This runs on every context switch, under the runqueue lock: it allocates nothing. It cannot see
 * a thread that sleeps, or one that keeps its CPU; the write watch and the sweep cover those.
 */
#pragma once

#include "crowding.bpf.h"
#include "sharers.bpf.h"

/* A thread is reported at most this often, until the agent acknowledges the report. */
#define REPEAT_NS 1000000000ULL

/*
 * When each thread was last reported. The agent acknowledges by deleting the entry. It has room
 * for more threads than `sightings` has for reports.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u32);
	__type(value, __u64);
} reported SEC(".maps");

/*
 * Invalidates the cached findings. The agent increments it after each change to `cgroups`,
 * `followed`, `threads`, `runqueues` or a CPU's owner.
 */
volatile __u32 generation;

static __always_inline bool forbids(const struct cw_cgroup_entry *entry, __u32 cpu)
{
	return entry && !mask_has(entry->allowed_mask, cpu);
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

/* Records the report before it is sent, or the agent's acknowledgement could come first. */
static __always_inline bool may_report(__u32 key)
{
	__u64 now = bpf_ktime_get_ns(), *last = bpf_map_lookup_elem(&reported, &key);

	if (last && now - *last < REPEAT_NS)
		return false;
	bpf_map_update_elem(&reported, &key, &now, BPF_ANY);
	return true;
}

static __always_inline void report_stray(struct task_struct *task, __u64 container_id, __u32 cpu)
{
	struct cw_violation violation = {
		.type = CW_VIOLATION_WRONG_CPU,
		.container_id = container_id,
		.cpu = cpu,
	};
	__u32 tid = task->pid;

	/* The kernel skips exiting tasks when it applies a cpuset change. */
	if ((task->flags & PF_EXITING) || !is_attached(task, container_id))
		return;
	/*
	 * Look up again: a map update reuses the old element at once, so the first read may be
	 * torn.
	 */
	if (!forbids(bpf_map_lookup_elem(&cgroups, &violation.container_id), cpu))
		return;
	if (!may_report(tid))
		COUNT(sightings_deduplicated);
	else if (!report(task, &violation))
		bpf_map_delete_elem(&reported, &tid);
}

/* The serial number is as unique as the cgroup's id, but takes two fewer dereferences to read. */
static __always_inline __u64 serial_of(struct css_set *cgroups)
{
	return hierarchy_id ? cgroups->subsys[0]->serial_nr : cgroups->dfl_cgrp->self.serial_nr;
}

static __always_inline enum verdict verdict_on(const struct place *place, __u32 cpu)
{
	const struct cw_meter *meter = this_meter();
	__u64 owner_id = meter ? meter->owner_id : 0;

	if (!owner_id)
		return VERDICT_SHARES;
	return place->container_id == owner_id || place->cgroup_id == owner_id ? VERDICT_OWNS
									       : VERDICT_INTRUDES;
}

/* Makes a new finding. The agent may have changed anything, so all other shortcuts end too. */
static __noinline void judge(struct activity *activity, struct task_struct *task,
			     struct css_set *cgroups, struct finding *finding)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct place place;

	/* Read first, so that a change during the lookups voids their result. */
	finding->generation = generation;
	barrier();
	finding->serial = serial_of(cgroups);
	place = place_in(cgroup_in(cgroups));
	finding->container_id = place.container_id;
	finding->following = following_of(place.container_id);
	finding->verdict = verdict_on(&place, cpu);
	if (forbids(place.entry, cpu)) {
		report_stray(task, place.container_id, cpu);
		/* The finding is not kept, so that each stray thread is reported. */
		finding->serial = 0;
		if (finding->verdict == VERDICT_OWNS)
			finding->verdict = VERDICT_INTRUDES;
	}
	running_here()->is_calm = false;
	__builtin_memset(activity->unchanged, 0, sizeof(activity->unchanged));
}

/* Changes if and only if the thread, its number of CPUs or its scheduling changes. */
static __always_inline __u64 traits_of(struct task_struct *task)
{
	return (__u64)task->pid << 32 | task->nr_cpus_allowed << 12 | task->rt_priority << 4 |
	       task->policy;
}

static __noinline void follow_thread(struct task_struct *task, enum cw_following following,
				     __u64 *unchanged)
{
	__u64 traits = traits_of(task);

	if (!looks_changed(task, following, bpf_get_smp_processor_id()))
		*unchanged = traits;
	else if (!(task->flags & (PF_EXITING | PF_KTHREAD)) &&
		 may_report(task->pid | CW_THREAD_REPORT))
		announce_thread(task, place_of(task).container_id, CW_THREAD_CHANGED);
}

static __always_inline bool is_served(struct task_struct *task)
{
	return bpf_core_field_exists(task->dl_server) && sees_waits() && task->dl_server &&
	       task->se.cfs_rq->rq->rt.rt_nr_running;
}

static __noinline void switch_owned(struct activity *activity, struct task_struct *previous,
				    struct task_struct *next, bool is_owners)
{
	struct cw_runqueue *queue = note_load(bpf_get_smp_processor_id(), next);
	struct cw_meter *meter = this_meter();

	if (!meter || !meter->owner_id)
		return;
	if (queue && is_owners && previous->pid && !meter->intruding)
		look_for_room(queue, previous, next, meter->owner_id);
	meter_switch(meter, previous, !is_owners && next->pid);
	if (sees_waits())
		follow_absences(meter, &activity->timeline, previous, next, is_owners);
	if (is_owners && has_waited(next))
		end_wait(meter, &activity->timeline, previous, next);
	activity->is_served = is_served(next);
	if (activity->worker_tid == (__u32)previous->pid && !current_work(previous))
		activity->worker_tid = 0;
	/* On PREEMPT_RT a softirq can be preempted, and what runs meanwhile is no part of it. */
	meter->softirq_start_ns = 0;
	running_here()->is_calm = is_owners && !queue && !activity->is_served;
}

/* Whether one thread of the owner hands over to another, and there is nothing to count. */
static __always_inline bool is_uneventful(const struct running *running, struct task_struct *next)
{
	return running->is_calm && !running->softirq_task && !is_served(next) && !has_waited(next);
}

static __noinline void switch_sleepers(struct task_struct *previous, struct task_struct *next,
				       bool is_owned)
{
	note_sleep(previous);
	note_return(next, is_owned);
}

/*
 * The rare steps are separate functions. That keeps the usual path in few cache lines, and the
 * steps' stack frames do not add up.
 */
SEC("tp_btf/sched_switch")
int BPF_PROG(cw_switch, bool preempt, struct task_struct *previous, struct task_struct *next)
{
	struct activity *activity = this_activity();
	struct running *running = running_here();
	/* Read once: the task may be moved meanwhile. */
	struct css_set *cgroups = next->cgroups;
	__u64 serial = serial_of(cgroups);
	struct finding *finding;

	if (!activity)
		return 0;
	running->tid = next->pid;
	/* Fibonacci hashing, because sibling cgroups have evenly spaced serial numbers. */
	finding = &activity->findings[(serial * 0x9e3779b97f4a7c15ULL >> 32) % VERDICT_SLOTS];
	if (finding->serial != serial || finding->generation != generation)
		judge(activity, next, cgroups, finding);
	if (finding->following) {
		__u64 *unchanged = &activity->unchanged[(__u32)next->pid % UNCHANGED_SLOTS];

		if (*unchanged != traits_of(next))
			follow_thread(next, finding->following, unchanged);
	}
	if (sees_waits() && (is_in_iowait(previous) || is_in_iowait(next)))
		switch_sleepers(previous, next, finding->verdict != VERDICT_SHARES);

	if (finding->verdict == VERDICT_OWNS && is_uneventful(running, next))
		return 0;
	if (finding->verdict != VERDICT_SHARES)
		switch_owned(activity, previous, next, finding->verdict == VERDICT_OWNS);
	else if (sees_waits())
		follow_sharers(activity, previous, next, finding->container_id);
	return 0;
}
