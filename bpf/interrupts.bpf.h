/* Counts the time that each exclusive CPU spends in interrupts. */
#pragma once

#include "stalls.bpf.h"

/* `name` is in the kernel's memory, or NULL. */
static __always_inline void lose(struct cw_meter *meter, enum cw_loss loss, __u64 length_ns,
				 const char *name)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct cw_stall_meter *stall = bpf_map_lookup_elem(&stalls, &cpu);
	struct task_struct *task;

	/* An intruder's time includes whatever interrupts it. */
	if (!stall || meter->intruding)
		return;
	stall->counts.lost_ns[loss] += length_ns;
	if (length_ns < CW_SHORTEST_STALL_NS)
		return;
	task = bpf_get_current_task_btf();
	if (!task->pid)
		return;
	count_stall(stall, length_ns);
	if (length_ns >= threshold_ns) {
		struct cw_sample sample = { .length_ns = length_ns, .loss = loss };

		if (name)
			bpf_probe_read_kernel_str(sample.command, sizeof(sample.command), name);
		send_stall(meter, &sample, task);
	}
}

static __always_inline void begin_handler(struct cw_meter *meter)
{
	/* A softirq's time includes whatever interrupts it. */
	if (!meter->softirq_start_ns)
		meter->irq_start_ns = bpf_ktime_get_ns();
}

/* Returns how long it took, or 0 if it was not timed. */
static __always_inline __u64 end_handler(struct cw_meter *meter, enum cw_loss loss,
					 const char *name)
{
	__u64 length_ns;

	if (!meter->irq_start_ns)
		return 0;
	length_ns = bpf_ktime_get_ns() - meter->irq_start_ns;
	meter->irq_start_ns = 0;
	lose(meter, loss, length_ns, name);
	return length_ns;
}

SEC("tp_btf/irq_handler_entry")
int BPF_PROG(cw_irq_begun)
{
	struct cw_meter *meter = this_meter();

	if (meter && meter->owner_id) {
		meter->losses.interrupts++;
		begin_handler(meter);
	}
	return 0;
}

SEC("tp_btf/irq_handler_exit")
int BPF_PROG(cw_irq_done, int irq, struct irqaction *action)
{
	struct cw_meter *meter = this_meter();

	if (meter)
		meter->losses.interrupt_ns += end_handler(meter, CW_LOSS_DEVICES, action->name);
	return 0;
}

/* On x86 the tick and IPIs have tracepoints of their own. The agent attaches these three there. */
SEC("raw_tp")
int cw_vector_begun(void *context)
{
	struct cw_meter *meter = this_meter();

	if (meter && meter->owner_id)
		begin_handler(meter);
	return 0;
}

SEC("raw_tp")
int cw_tick_done(void *context)
{
	struct cw_meter *meter = this_meter();

	if (meter)
		end_handler(meter, CW_LOSS_TICK, 0);
	return 0;
}

SEC("raw_tp")
int cw_ipi_done(void *context)
{
	struct cw_meter *meter = this_meter();

	if (meter)
		end_handler(meter, CW_LOSS_IPIS, 0);
	return 0;
}

SEC("tp_btf/softirq_entry")
int BPF_PROG(cw_softirq_begun)
{
	struct cw_meter *meter = this_meter();

	if (meter && meter->owner_id)
		meter->softirq_start_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/softirq_exit")
int BPF_PROG(cw_softirq_done)
{
	struct cw_meter *meter = this_meter();
	__u64 length_ns;

	if (!meter || !meter->softirq_start_ns)
		return 0;
	length_ns = bpf_ktime_get_ns() - meter->softirq_start_ns;
	meter->softirq_start_ns = 0;
	meter->losses.interrupt_ns += length_ns;
	lose(meter, CW_LOSS_SOFTIRQS, length_ns, 0);
	return 0;
}
