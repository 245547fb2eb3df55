/*
 * Counts, for each exclusive CPU, the time that it spends on anything but its owner and idling.
 * Only the CPU itself writes its counts, so nothing here locks. The owner's own switches read no
 * clock, and nothing here wakes the agent.
 */
#pragma once

#include "activity.bpf.h"

#define WINDOW_NS 1000000000ULL

/* The minimum length of a sample that is sent to the agent. */
__u64 threshold_ns;

/*
 * Whether each CPU's meter has an owner. Other CPUs ask here, because reading the meter would take
 * its cache line away from the exclusive CPU.
 */
volatile bool is_metered[CW_ABI_CPUS];

/* The agent sets max_entries to the number of possible CPUs. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, CW_ABI_CPUS);
	__type(key, __u32);
	__type(value, struct cw_meter);
} meters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 128 * 1024);
} samples SEC(".maps");

static __always_inline struct cw_meter *this_meter(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&meters, &cpu);
}

static __always_inline bool has_owner(__u32 cpu)
{
	__u64 index = cpu;

	/* Without this, the compiler bounds-checks one register and indexes with another. */
	barrier_var(index);
	return index < CW_ABI_CPUS && is_metered[index];
}

static __always_inline struct activity *owned_activity(__u32 cpu)
{
	return has_owner(cpu) ? activity_of(cpu) : 0;
}

static __always_inline void name_runner(struct cw_sample *sample, struct task_struct *task)
{
	sample->pid = task->tgid;
	sample->tid = task->pid;
	bpf_probe_read_kernel_str(sample->command, sizeof(sample->command), task->comm);
}

static __always_inline void send_sample(struct cw_meter *meter, struct cw_sample *sample)
{
	sample->cpu = bpf_get_smp_processor_id();
	if (bpf_ringbuf_output(&samples, sample, sizeof(*sample), BPF_RB_NO_WAKEUP) != 0)
		meter->stints_dropped++;
}

/* Within a window, only a sample that is longer than all before it is sent. */
static __always_inline bool is_longest_yet(const struct cw_sample *sample, __u64 *window_start_ns,
					   __u64 *longest_ns)
{
	if (sample->end_ns - *window_start_ns >= WINDOW_NS)
		*window_start_ns = sample->end_ns;
	else if (sample->length_ns <= *longest_ns)
		return false;
	*longest_ns = sample->length_ns;
	return true;
}

static __noinline void send_intrusion(struct cw_meter *meter, struct task_struct *task,
				      enum cw_loss loss, __u64 container_id, __u64 now)
{
	struct cw_sample intrusion = {
		.end_ns = now,
		.length_ns = now - later(meter->stint_start_ns, meter->owned_since_ns),
		.owner_id = meter->owner_id,
		.container_id = container_id,
		.loss = loss,
	};

	if (intrusion.length_ns < threshold_ns ||
	    !is_longest_yet(&intrusion, &meter->window_start_ns, &meter->longest_ns))
		return;
	name_runner(&intrusion, task);
	send_sample(meter, &intrusion);
}

/*
 * Counts the time that `task` has run until now, if it is an intruder, and returns whether it is.
 * That is checked again here, because a task can join the owner's cgroup while it runs.
 */
static __noinline bool charge(struct cw_meter *meter, struct task_struct *task, __u64 now)
{
	__u64 from = later(meter->counted_until_ns, meter->owned_since_ns), container_id;
	struct harm harm = { .victim_id = meter->owner_id };
	struct activity *activity = this_activity();

	if (!activity || !task->pid || from > now)
		return false;
	container_id = place_of(task).container_id;
	if (container_id == harm.victim_id)
		return false;

	if (container_id)
		harm.loss = CW_LOSS_CONTAINER;
	else
		harm.loss = task->flags & PF_KTHREAD ? CW_LOSS_KERNEL : CW_LOSS_HOST;
	meter->losses.stolen_ns[harm.loss] += now - from;
	send_intrusion(meter, task, harm.loss, container_id, now);
	blame_intruder(activity, task, &harm, from, now);
	return true;
}

static __always_inline void meter_switch(struct cw_meter *meter, struct task_struct *previous,
					 bool intrudes)
{
	bool unflushed = cw_meter_is_unflushed(meter);
	__u64 now;

	if (!unflushed && !intrudes)
		return;

	now = bpf_ktime_get_ns();
	if (unflushed)
		charge(meter, previous, now);
	meter->intruding = intrudes;
	meter->stint_start_ns = meter->counted_until_ns = now;
}

/*
 * Counts the time of an intruder that is never switched out. The agent runs this on the intruder's
 * CPU, where it interrupts the intruder and so cannot race with a context switch.
 */
SEC("raw_tp")
int cw_flush(void *context)
{
	struct cw_meter *meter = this_meter();
	__u64 now = bpf_ktime_get_ns();

	if (!meter || !meter->owner_id || !cw_meter_is_unflushed(meter))
		return 0;
	meter->intruding = charge(meter, bpf_get_current_task_btf(), now);
	meter->counted_until_ns = now;
	return 0;
}
