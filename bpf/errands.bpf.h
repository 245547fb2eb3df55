/*
 * Follows work items and IPIs ("errands") from their sender to the exclusive CPU that runs them.
 * The sender is recorded by tracepoints on its own CPU, which costs the exclusive CPU nothing.
 */
#pragma once

#include "meter.bpf.h"

#define ERRAND_BITS 10
/*
 * A stack walk takes microseconds, so a sender that repeats an errand reuses its last stack for
 * this long.
 */
#define STACK_AGE_NS 100000000ULL

struct sent_errand {
	__u64 address; /* of the work item, or of the call */
	__u64 stack_ns;
	__u64 sender; /* from sender_key(), if the work is queued for a CPU with no owner */
	struct errand errand;
};

/*
 * Indexed by a hash of the address. A collision overwrites the older errand, whose sender is then
 * unknown.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << ERRAND_BITS);
	__type(key, __u32);
	__type(value, struct sent_errand);
} errands SEC(".maps");

static __always_inline struct sent_errand *slot_for(__u64 address)
{
	__u32 slot;

	/* The verifier forbids hashing a pointer, but treats a 32-bit copy of it as a scalar. */
	asm volatile("%0 = %1" : "=w"(slot) : "w"((__u32)address));
	slot = slot * 0x9e3779b9U >> (32 - ERRAND_BITS);
	return bpf_map_lookup_elem(&errands, &slot);
}

static __always_inline const struct sent_errand *find_errand(__u64 address)
{
	const struct sent_errand *sent = slot_for(address);

	return sent && address && sent->address == address ? sent : 0;
}

/* A kworker sends on behalf of whoever queued the work item that it is running. */
static __noinline void name_sender(struct author *author)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct sent_errand *earlier;

	if (is_interrupted(task->pid)) {
		*author = (struct author){ 0 };
		return;
	}
	name_author(author, task);
	earlier = find_errand(current_work(task));
	if (earlier && earlier->errand.author.cgroup_key)
		*author = earlier->errand.author;
}

static __noinline void send_to_owned_cpu(void *context, __u64 address, __u64 function)
{
	struct sent_errand *sent = slot_for(address);
	__u64 now = bpf_ktime_get_ns();
	struct author author;

	if (!sent)
		return;
	name_sender(&author);
	author.function = function;
	if (sent->address != address || sent->errand.author.function != function ||
	    sent->errand.author.cgroup_key != author.cgroup_key ||
	    now - sent->stack_ns > STACK_AGE_NS) {
		take_stack(context, &sent->errand.stack);
		sent->stack_ns = now;
	}
	sent->errand.author = author;
	sent->sender = 0;
	sent->address = address;
}

static __noinline void receive(struct errand *errand, __u64 address, __u64 function)
{
	const struct sent_errand *sent = find_errand(address);

	errand->author = sent ? sent->errand.author : (struct author){ 0 };
	errand->stack.frames[0] = 0;
	if (sent && sent->stack_ns)
		errand->stack = sent->errand.stack;
	errand->author.function = function;
}

/* Whether the slot holds a different, recent errand, which an exclusive CPU may be about to run. */
static __always_inline bool is_in_use(const struct sent_errand *sent, __u64 address)
{
	return sent->stack_ns && sent->address != address &&
	       bpf_ktime_get_ns() - sent->stack_ns < 2 * STACK_AGE_NS;
}

/* Two equal keys stand for the same author. A key is never 0. */
static __always_inline __u64 sender_key(__u32 tid)
{
	if (is_interrupted(tid))
		return ~0ULL;
	return (__u64)author_epoch.value << 32 | (tid + 1);
}

/* Most work items are requeued by the same thread, so the recorded sender can usually be kept. */
static __always_inline bool is_repeated(const struct sent_errand *sent, __u64 address)
{
	return sent->address == address && sent->sender == sender_key(running_here()->tid);
}

static __noinline void send_to_other_cpu(struct sent_errand *sent, __u64 address)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (is_in_use(sent, address))
		return;
	sent->sender = sender_key(task->pid);
	if (is_interrupted(task->pid))
		sent->errand.author = (struct author){ 0 };
	else
		name_author(&sent->errand.author, task);
	sent->address = address;
	sent->stack_ns = 0;
}

/* Work for CPUs with no owner is recorded too, because its kworker may in turn disturb an owner. */
SEC("tp_btf/workqueue_queue_work")
int BPF_PROG(cw_work_queued, int wanted_cpu, struct pool_workqueue *queue, struct work_struct *work)
{
	__u64 address = (__u64)work;
	struct sent_errand *sent = slot_for(address);

	if (has_owner(queue->pool->cpu))
		send_to_owned_cpu(ctx, address, (__u64)work->func);
	else if (sent && !is_repeated(sent, address))
		send_to_other_cpu(sent, address);
	return 0;
}

/* The time that a kworker runs before its first work item is blamed on that item. */
static __noinline void begin_work(__u64 address, __u64 function)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct cw_meter *meter = this_meter();
	struct activity *activity = this_activity();

	if (!activity || !meter || !meter->owner_id)
		return;
	if (activity->worker_tid == (__u32)task->pid) {
		/*
		 * A flush barrier bypasses the queueing tracepoint, and only wakes whoever waits
		 * for the previous item. Leave its time with that item.
		 */
		if (!find_errand(address))
			return;
		blame_intruder(
			activity, task, &(struct harm){ meter->owner_id, .loss = CW_LOSS_KERNEL },
			later(meter->counted_until_ns, meter->owned_since_ns), bpf_ktime_get_ns());
	}
	receive(&activity->work, address, function);
	activity->worker_tid = task->pid;
}

SEC("tp_btf/workqueue_execute_start")
int BPF_PROG(cw_work_begun, struct work_struct *work)
{
	if (has_owner(bpf_get_smp_processor_id()))
		begin_work((__u64)work, (__u64)work->func);
	return 0;
}

/* For csd_queue_cpu(cpu, callsite, func, csd). */
SEC("raw_tp")
int cw_call_queued(struct bpf_raw_tracepoint_args *context)
{
	if (has_owner(context->args[0]))
		send_to_owned_cpu(context, context->args[3], context->args[2]);
	return 0;
}

/* An IPI's whole time is blamed on the first call it runs. */
static __noinline void begin_call(__u64 address, __u64 function)
{
	struct activity *activity = this_activity();

	if (activity && running_here()->in_handler && !activity->handler_has_call) {
		receive(&activity->handler, address, function);
		activity->handler_has_call = true;
	}
}

/* For csd_function_entry(func, csd). */
SEC("raw_tp")
int cw_call_begun(struct bpf_raw_tracepoint_args *context)
{
	if (has_owner(bpf_get_smp_processor_id()))
		begin_call(context->args[1], context->args[0]);
	return 0;
}

static __noinline void kick_owned_cpu(__u32 cpu, __u64 function)
{
	struct activity *target = activity_of(cpu);

	if (target) {
		name_sender(&target->kick);
		target->kick.function = function;
	}
}

/* For ipi_send_cpu(cpu, callsite, callback). A reschedule IPI has no callback. */
SEC("raw_tp")
int cw_ipi_sent(struct bpf_raw_tracepoint_args *context)
{
	__u64 callsite = context->args[1], callback = context->args[2];

	if (has_owner(context->args[0]))
		kick_owned_cpu(context->args[0], callback ?: callsite);
	return 0;
}
