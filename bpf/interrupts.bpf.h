/* Counts the time that each exclusive CPU spends in interrupts, and names what each was for. */
#pragma once

#include "stalls.bpf.h"

/* From the kernel's linux/tick.h. */
#define TICK_DEP_MASK_POSIX_TIMER 1
#define TICK_DEP_MASK_PERF_EVENTS 2
#define TICK_DEP_MASK_SCHED 4
#define TICK_DEP_MASK_CLOCK_UNSTABLE 8

static __always_inline void lose(struct cw_meter *meter, struct harm *harm,
				 const struct author *author, const struct cw_stack *stack)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cw_stall_meter *stall = this_stall_meter();

	/* Interrupts that hit an intruder are already counted as the intruder's time. */
	if (!stall || meter->intruding)
		return;
	harm->victim_id = meter->owner_id;
	harm->delayed_ns = task->pid ? harm->lost_ns : 0;
	count_harm(stall, harm);
	cw_blame(harm, author, stack);
	if (harm->delayed_ns < CW_SHORTEST_STALL_NS)
		return;
	count_stall(stall, harm->lost_ns);
	if (harm->lost_ns >= threshold_ns)
		send_stall(harm->loss, harm->lost_ns, task, 0, author);
}

static __noinline void time_handler(void)
{
	struct activity *activity = this_activity();
	struct running *running = running_here();
	struct cw_meter *meter = this_meter();

	if (!activity)
		return;
	activity->handler.author = (struct author){ 0 };
	activity->handler_has_call = false;
	/* Interrupts that hit a softirq are already counted as the softirq's time. */
	running->is_timed = meter && !meter->softirq_start_ns;
	if (meter && running->is_timed)
		meter->irq_start_ns = bpf_ktime_get_ns();
}

/* Returns whether this CPU has an owner. */
static __always_inline bool begin_handler(void)
{
	bool is_owned = has_owner(bpf_get_smp_processor_id());

	running_here()->in_handler = true;
	if (is_owned)
		time_handler();
	return is_owned;
}

/* Not inlined, so that CPUs with no owner do not pay for setting up this stack frame. */
static __noinline void count_handler(enum cw_loss loss)
{
	struct activity *activity = this_activity();
	struct cw_meter *meter = this_meter();
	struct harm harm = { .loss = loss };

	running_here()->is_timed = false;
	if (!activity || !meter || !meter->owner_id)
		return;
	harm.lost_ns = bpf_ktime_get_ns() - meter->irq_start_ns;
	meter->irq_start_ns = 0;
	if (loss == CW_LOSS_DEVICES)
		meter->losses.interrupt_ns += harm.lost_ns;
	if (loss == CW_LOSS_TICK)
		harm.reason = activity->tick_reason;
	if (loss == CW_LOSS_IPIS) {
		if (!activity->handler_has_call)
			activity->handler.author = activity->kick;
		activity->kick = (struct author){ 0 };
	}
	lose(meter, &harm, &activity->handler.author,
	     activity->handler_has_call ? &activity->handler.stack : 0);
}

static __always_inline void end_handler(enum cw_loss loss)
{
	struct running *running = running_here();

	running->in_handler = false;
	if (running->is_timed)
		count_handler(loss);
}

SEC("tp_btf/irq_handler_entry")
int BPF_PROG(cw_irq_begun, int irq, struct irqaction *action)
{
	struct activity *activity = begin_handler() ? this_activity() : 0;
	struct cw_meter *meter = activity ? this_meter() : 0;

	if (meter) {
		struct author *device = &activity->handler.author;

		meter->losses.interrupts++;
		/* For a threaded interrupt, as on PREEMPT_RT, the handler only wakes the thread. */
		device->function = (__u64)action->thread_fn ?: (__u64)action->handler;
		bpf_probe_read_kernel_str(device->command, sizeof(device->command), action->name);
	}
	return 0;
}

SEC("tp_btf/irq_handler_exit")
int BPF_PROG(cw_irq_done)
{
	end_handler(CW_LOSS_DEVICES);
	return 0;
}

/* On x86 the tick and IPIs have tracepoints of their own. The agent attaches these three there. */
SEC("raw_tp")
int cw_vector_begun(void *context)
{
	begin_handler();
	return 0;
}

SEC("raw_tp")
int cw_tick_done(void *context)
{
	end_handler(CW_LOSS_TICK);
	return 0;
}

SEC("raw_tp")
int cw_ipi_done(void *context)
{
	end_handler(CW_LOSS_IPIS);
	return 0;
}

/* A timer interrupt's whole time is blamed on the first timer that expires in it. */
static __always_inline void name_timer(__u64 function)
{
	struct activity *activity = owned_activity(bpf_get_smp_processor_id());
	const struct running *running = running_here();

	if (!activity)
		return;
	if (running->in_handler && !activity->handler.author.function)
		activity->handler.author.function = function;
	else if (!running->in_handler && activity->softirq.function <= CW_SOFTIRQS)
		activity->softirq.function = function;
}

SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(cw_hrtimer_begun, struct hrtimer *timer)
{
	name_timer((__u64)timer->function);
	return 0;
}

SEC("tp_btf/timer_expire_entry")
int BPF_PROG(cw_timer_begun, struct timer_list *timer)
{
	name_timer((__u64)timer->function);
	return 0;
}

/* With one runnable ordinary thread, the scheduler keeps the tick only to enforce a CFS quota. */
static __always_inline enum cw_reason why_scheduler_ticks(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return sees_waits() && task->se.cfs_rq->rq->nr_running == 1 &&
			       task->policy != SCHED_DEADLINE
		       ? CW_REASON_QUOTA
		       : CW_REASON_THREADS;
}

/* For tick_stop(success, dependency). */
SEC("raw_tp")
int cw_tick_judged(struct bpf_raw_tracepoint_args *context)
{
	struct activity *activity = owned_activity(bpf_get_smp_processor_id());
	int has_stopped = (int)context->args[0], dependency = (int)context->args[1];

	if (!activity)
		return 0;
	activity->tick_reason = has_stopped                               ? CW_REASON_NONE
				: dependency == TICK_DEP_MASK_POSIX_TIMER ? CW_REASON_POSIX_TIMER
				: dependency == TICK_DEP_MASK_PERF_EVENTS ? CW_REASON_PERF_EVENTS
				: dependency == TICK_DEP_MASK_SCHED       ? why_scheduler_ticks()
				: dependency == TICK_DEP_MASK_CLOCK_UNSTABLE
					? CW_REASON_UNSTABLE_CLOCK
					: CW_REASON_RCU;
	return 0;
}

static __always_inline struct author *raiser_of(struct activity *activity, unsigned int vector)
{
	return &activity->raised[vector % SOFTIRQ_SLOTS];
}

/* A softirq is blamed on the device, IPI sender or thread that raised it. */
SEC("tp_btf/softirq_raise")
int BPF_PROG(cw_softirq_raised, unsigned int vector)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct activity *activity = owned_activity(bpf_get_smp_processor_id());
	struct author *author;

	if (!activity)
		return 0;
	author = raiser_of(activity, vector);
	if (running_here()->in_handler)
		*author = activity->handler.author;
	else if (is_interrupted(task->pid))
		*author = activity->softirq;
	else
		name_author(author, task);
	return 0;
}

SEC("tp_btf/softirq_entry")
int BPF_PROG(cw_softirq_begun, unsigned int vector)
{
	struct activity *activity = this_activity();
	struct cw_meter *meter = this_meter();

	running_here()->softirq_task = (__u32)bpf_get_current_pid_tgid() + 1;
	if (!activity || !meter || !meter->owner_id)
		return 0;
	activity->softirq = *raiser_of(activity, vector);
	activity->softirq.function = vector + 1;
	meter->softirq_start_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/softirq_exit")
int BPF_PROG(cw_softirq_done)
{
	struct activity *activity = this_activity();
	struct harm harm = { .loss = CW_LOSS_SOFTIRQS };
	struct cw_meter *meter = this_meter();

	running_here()->softirq_task = 0;
	if (!activity || !meter || !meter->softirq_start_ns)
		return 0;
	harm.lost_ns = bpf_ktime_get_ns() - meter->softirq_start_ns;
	meter->softirq_start_ns = 0;
	meter->losses.interrupt_ns += harm.lost_ns;
	lose(meter, &harm, &activity->softirq, 0);
	return 0;
}
