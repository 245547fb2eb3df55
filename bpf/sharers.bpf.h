/*
 * Counts how long a container's threads wait for a CPU that has no owner, and who ran meanwhile. A
 * context switch that ends no long wait reads no clock, and does no hash lookup unless the cgroup
 * has been throttled.
 */
#pragma once

#include "blocked.bpf.h"

/* A thread that has had the CPU for less than this is not blamed for a longer wait. */
#define HOG_NS 100000

/* The most recent CFS throttling of one cgroup on one CPU. */
struct throttle {
	__u64 total_ns; /* as the kernel has counted it */
	__u64 length_ns;
	__u64 ended_ns;
};

/* By the address of the cfs_rq. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, CW_MAX_CONTAINERS);
	__type(key, __u64);
	__type(value, struct throttle);
} throttles SEC(".maps");

/*
 * Counts any new throttling of the task's cfs_rq. Returns how much of `waited_ns` is explained by
 * throttling.
 */
static __noinline __u64 count_throttle(struct task_struct *task, __u64 container_id,
				       __u64 waited_ns, __u64 now)
{
	struct harm harm = { container_id, .loss = CW_LOSS_QUOTA, .is_sharers = true };
	struct cfs_rq *queue = task->se.cfs_rq;
	struct throttle last = { throttled_time(queue), .ended_ns = now };
	const struct throttle *known;
	__u64 key = (__u64)queue;

	if (!last.total_ns)
		return 0;
	known = bpf_map_lookup_elem(&throttles, &key);
	if (known && known->total_ns == last.total_ns) {
		last = *known;
	} else {
		bool is_exact = known && known->total_ns < last.total_ns;

		last.length_ns = last.total_ns - (is_exact ? known->total_ns : 0);
		if (!is_exact || !bpf_core_field_exists(queue->throttled_clock_self_time))
			last.length_ns = least(last.length_ns, waited_ns);
		bpf_map_update_elem(&throttles, &key, &last, BPF_ANY);
		harm.lost_ns = harm.delayed_ns = last.length_ns;
		cw_blame(&harm, &(struct author){ 0 }, 0);
	}
	if (bpf_core_field_exists(task->throttled) || now - waited_ns >= last.ended_ns)
		return 0;
	return least(last.length_ns, last.ended_ns - (now - waited_ns));
}

static __always_inline __u64 time_since(const struct hog *hog, __u64 since)
{
	return hog->until_ns - least(hog->until_ns, later(hog->from_ns, since));
}

/*
 * Blames a wait on the thread that ran for most of it. `last` is the last thread that ran. Every
 * user thread counts as the host's here, and the agent works out which belong to containers.
 */
static __noinline void blame_neighbour(const struct activity *activity, struct task_struct *last,
				       __u64 container_id, __u64 waited_ns, __u64 now)
{
	struct harm harm = { container_id, .is_sharers = true };
	const struct hog *hog = &activity->user_hog;
	struct author author;
	__u64 since;

	/* Leave out the time that the CPU took to wake from idle. */
	waited_ns = least(waited_ns, now - activity->busy_since_ns);
	if (waited_ns < CW_SHORTEST_STALL_NS || !last->pid)
		return;
	since = now - waited_ns;
	if (time_since(&activity->kernel_hog, since) > time_since(hog, since))
		hog = &activity->kernel_hog;
	if (time_since(hog, since) > now - last->sched_info.last_arrival)
		author = hog->author;
	else
		name_author(&author, last);
	harm.loss = author.cgroup_key ? CW_LOSS_HOST : CW_LOSS_KERNEL;
	harm.lost_ns = harm.delayed_ns = waited_ns;
	cw_blame(&harm, &author, 0);
}

/* `container_id` is that of `next`, or 0. */
static __always_inline void follow_sharers(struct activity *activity, struct task_struct *previous,
					   struct task_struct *next, __u64 container_id)
{
	__u64 now = clock_of(next), queued, waited_ns;
	struct thread_slot *slot;

	if (!previous->pid) {
		activity->busy_since_ns = now;
	} else if (now - previous->sched_info.last_arrival >= HOG_NS) {
		struct hog *hog =
			previous->flags & PF_KTHREAD ? &activity->kernel_hog : &activity->user_hog;

		name_author(&hog->author, previous);
		hog->from_ns = previous->sched_info.last_arrival;
		hog->until_ns = now;
	}
	slot = container_id ? claim_slot(next->pid, container_id, false) : 0;
	if (!slot)
		return;
	queued = next->sched_info.last_queued;
	waited_ns = queued ? now - least(now, queued) : 0;
	slot->run_delay_ns = next->sched_info.run_delay + waited_ns;
	if (throttled_time(next->se.cfs_rq))
		waited_ns -= count_throttle(next, container_id, waited_ns, now);
	if (waited_ns >= CW_SHORTEST_STALL_NS)
		blame_neighbour(activity, previous, container_id, waited_ns, now);
}

/*
 * Counts the wait of a thread that the load balancer migrates while it is queued. The scheduler has
 * just added that wait to run_delay.
 */
SEC("tp_btf/sched_migrate_task")
int BPF_PROG(cw_migrating, struct task_struct *task)
{
	struct thread_slot *slot = slot_of(task->pid, false);
	const struct activity *activity;
	__u64 waited_ns;
	struct rq *rq;

	if (!sees_waits() || !slot || slot->tid != (__u32)task->pid ||
	    task->__state != TASK_RUNNING ||
	    task->sched_info.run_delay < slot->run_delay_ns + CW_SHORTEST_STALL_NS)
		return 0;
	waited_ns = task->sched_info.run_delay - slot->run_delay_ns;
	slot->run_delay_ns += waited_ns;
	rq = task->se.cfs_rq->rq;
	activity = activity_of(rq->cpu);
	if (!activity || has_owner(rq->cpu))
		return 0;
	waited_ns -= count_throttle(task, slot->container_id, waited_ns, rq->clock);
	blame_neighbour(activity, rq->curr, slot->container_id, waited_ns, rq->clock);
	return 0;
}
