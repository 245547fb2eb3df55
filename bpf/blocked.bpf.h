/* Counts the time for which a container's thread is held up by memory or by a disk. */
#pragma once

#include "stalls.bpf.h"

#define SHARED_SLOTS 4096
#define OWNED_SLOTS 1024

/* What a thread is waiting for. Each start time is 0 unless the thread is in that kind of wait. */
struct thread_slot {
	__u32 tid;
	__u64 container_id;
	__u64 run_delay_ns; /* how much of a sharer's run_delay has been accounted for */
	__u64 slept_ns;     /* by the runqueue's clock */
	__u64 fault_ns;
	__u64 reclaim_ns;
	char disk[CW_ABI_COMMAND_SIZE]; /* the disk that got the thread's last request */
};

/*
 * Task storage cannot be allocated under the runqueue lock. Two threads that share a slot here can
 * miss a wait, and a sharer never takes the slot of an owner's thread.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SHARED_SLOTS + OWNED_SLOTS);
	__type(key, __u32);
	__type(value, struct thread_slot);
} thread_slots SEC(".maps");

static __always_inline struct thread_slot *slot_of(__u32 tid, bool is_owned)
{
	__u32 index = is_owned ? SHARED_SLOTS + tid % OWNED_SLOTS : tid % SHARED_SLOTS;

	return bpf_map_lookup_elem(&thread_slots, &index);
}

static __always_inline struct thread_slot *claim_slot(__u32 tid, __u64 container_id, bool is_owned)
{
	struct thread_slot *slot = slot_of(tid, is_owned);

	if (slot && (slot->tid != tid || slot->container_id != container_id))
		*slot = (struct thread_slot){ .tid = tid, .container_id = container_id };
	return slot;
}

/* The slot of the running thread. A sharer's thread claimed its slot when it was switched in. */
static __always_inline struct thread_slot *running_slot(__u32 tid)
{
	const struct cw_meter *meter = this_meter();
	struct thread_slot *slot;

	if (!meter || !tid)
		return 0;
	if (meter->owner_id)
		return meter->intruding ? 0 : claim_slot(tid, meter->owner_id, true);
	slot = slot_of(tid, false);
	return slot && slot->tid == tid ? slot : 0;
}

static __always_inline void count_blocked(struct task_struct *task, struct harm *harm,
					  const struct author *author, const struct cw_stack *stack)
{
	struct cw_stall_meter *stall = this_stall_meter();
	struct cw_meter *meter = this_meter();

	if (!meter || !stall)
		return;
	harm->delayed_ns = harm->lost_ns;
	harm->is_sharers = meter->owner_id != harm->victim_id;
	cw_blame(harm, author, stack);
	if (harm->is_sharers)
		return;
	count_harm(stall, harm);
	if (harm->lost_ns >= threshold_ns)
		send_stall(harm->loss, harm->lost_ns, task, 0, 0);
}

static __always_inline bool is_in_iowait(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD(task, in_iowait);
}

/*
 * Notes the start of a wait for a disk. io_uring sets in_iowait for idle waits too, but those
 * sleeps are interruptible.
 */
static __always_inline void note_sleep(struct task_struct *previous)
{
	struct thread_slot *slot;

	if (!is_in_iowait(previous) || !(previous->__state & TASK_UNINTERRUPTIBLE))
		return;
	slot = running_slot(previous->pid);
	/* I/O during a page fault or reclaim is counted as part of the fault or reclaim. */
	if (slot && !slot->fault_ns && !slot->reclaim_ns)
		slot->slept_ns = clock_of(previous);
}

/* Ends a wait for a disk. `next` has not run yet, so its stack still shows where it slept. */
static __always_inline void note_return(struct task_struct *next, bool is_owned)
{
	struct thread_slot *slot = is_in_iowait(next) ? slot_of(next->pid, is_owned) : 0;
	struct harm harm = { .loss = CW_LOSS_DISK };
	struct activity *activity = this_activity();
	struct author author = { 0 };
	__u64 woken_ns;
	bool has_stack;

	if (!activity || !slot || slot->tid != (__u32)next->pid || !slot->slept_ns)
		return;
	woken_ns = next->sched_info.last_queued ?: clock_of(next);
	harm.victim_id = slot->container_id;
	harm.lost_ns = woken_ns - least(woken_ns, slot->slept_ns);
	slot->slept_ns = 0;
	__builtin_memcpy(author.command, slot->disk, sizeof(author.command));
	has_stack = is_owned && harm.lost_ns >= threshold_ns &&
		    bpf_get_task_stack(next, &activity->sleeper, sizeof(activity->sleeper), 0) > 0;
	count_blocked(next, &harm, &author, has_stack ? &activity->sleeper : 0);
}

/* For block_bio_queue(bio). */
SEC("raw_tp")
int cw_disk_asked(struct bpf_raw_tracepoint_args *context)
{
	struct thread_slot *slot = running_slot(bpf_get_current_pid_tgid());
	struct bio *bio = (void *)context->args[0];

	if (slot)
		BPF_CORE_READ_INTO(&slot->disk, bio, bi_bdev, bd_disk, disk_name);
	return 0;
}

/*
 * No tracepoint marks the end of a page fault, so these two use perf events, on exclusive CPUs
 * only.
 */
SEC("perf_event")
int cw_fault_begun(void *context)
{
	struct thread_slot *slot = running_slot(bpf_get_current_pid_tgid());

	if (slot)
		slot->fault_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("perf_event")
int cw_fault_done(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_slot *slot = running_slot(task->pid);
	struct harm harm = { .loss = CW_LOSS_FAULTS };
	struct author author;

	if (!slot || !slot->fault_ns)
		return 0;
	harm.victim_id = slot->container_id;
	harm.lost_ns = bpf_ktime_get_ns() - slot->fault_ns;
	slot->fault_ns = 0;
	name_author(&author, task);
	count_blocked(task, &harm, &author, 0);
	return 0;
}

/* These three are for the beginning and the end of direct reclaim, and of compaction. */
SEC("raw_tp")
int cw_reclaim_begun(void *context)
{
	struct thread_slot *slot = running_slot(bpf_get_current_pid_tgid());

	if (slot)
		slot->reclaim_ns = bpf_ktime_get_ns();
	return 0;
}

static __always_inline void end_reclaim(void *context, enum cw_loss loss)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_slot *slot = running_slot(task->pid);
	struct harm harm = { .loss = loss };
	struct cw_stack stack = { 0 };
	struct author author;

	if (!slot || !slot->reclaim_ns)
		return;
	harm.victim_id = slot->container_id;
	harm.lost_ns = bpf_ktime_get_ns() - slot->reclaim_ns;
	slot->reclaim_ns = 0;
	/* If this happened within a page fault, keep the fault from counting the time again. */
	if (slot->fault_ns)
		slot->fault_ns += harm.lost_ns;
	name_author(&author, task);
	if (harm.lost_ns >= CW_SHORTEST_STALL_NS)
		take_stack(context, &stack);
	count_blocked(task, &harm, &author, &stack);
}

SEC("raw_tp")
int cw_reclaim_done(void *context)
{
	end_reclaim(context, CW_LOSS_RECLAIM);
	return 0;
}

SEC("raw_tp")
int cw_compaction_done(void *context)
{
	end_reclaim(context, CW_LOSS_COMPACTION);
	return 0;
}
