/*
 * Counts the stalls on each exclusive CPU, and the time that its owner loses with no intruder to
 * blame. The scheduler notes when each thread was queued, so a switch here reads no clock.
 */
#pragma once

#include "meter.bpf.h"

/* A wait that begins this long after the previous one ended starts a new window. */
#define PAUSE_NS 10000000

/* The agent sets max_entries to the number of possible CPUs. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, CW_ABI_CPUS);
	__type(key, __u32);
	__type(value, struct cw_stall_meter);
} stalls SEC(".maps");

static __always_inline struct cw_stall_meter *this_stall_meter(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&stalls, &cpu);
}

static __always_inline void count_harm(struct cw_stall_meter *meter, const struct harm *harm)
{
	__u64 loss = harm->loss;

	/* Without this, the compiler bounds-checks one register and indexes with another. */
	barrier_var(loss);
	if (loss >= CW_LOSS_COUNT)
		return;
	meter->counts.lost_ns[loss] += harm->lost_ns;
	meter->counts.delayed_ns[loss] += harm->delayed_ns;
}

static __always_inline void count_stall(struct cw_stall_meter *meter, __u64 length_ns)
{
	__u64 bound = CW_STALL_FIRST_BOUND_NS;
	int bucket = 0;

	for (; bucket < CW_STALL_BUCKETS - 1 && length_ns > bound; bound *= 10)
		bucket++;
	meter->counts.buckets[bucket]++;
	meter->counts.stalled_ns += length_ns;
	if (length_ns > meter->longest_ns)
		meter->longest_ns = length_ns;
}

/*
 * Sends a stall that has just ended, unless a longer stall of its kind was sent in this window.
 * `runner` and `device` say what had the CPU, and either may be NULL.
 */
static __noinline void send_stall(enum cw_loss loss, __u64 length_ns, struct task_struct *waiter,
				  struct task_struct *runner, const struct author *device)
{
	struct cw_sample sample = { .end_ns = bpf_ktime_get_ns(),
				    .length_ns = length_ns,
				    .loss = loss };
	struct activity *activity = this_activity();
	struct cw_meter *meter = this_meter();
	__u64 kind = loss;

	barrier_var(kind);
	if (!activity || !meter || kind >= CW_LOSS_COUNT ||
	    !is_longest_yet(&sample, &activity->timeline.sent[kind].window_start_ns,
			    &activity->timeline.sent[kind].longest_ns))
		return;

	if (runner)
		name_runner(&sample, runner);
	if (device)
		__builtin_memcpy(sample.command, device->command, sizeof(sample.command));
	sample.owner_id = meter->owner_id;
	sample.waiter_tid = waiter->pid;
	bpf_probe_read_kernel_str(sample.waiter, sizeof(sample.waiter), waiter->comm);
	send_sample(meter, &sample);
}

static __always_inline bool sees_waits(void)
{
	struct task_struct *task = 0;

	return bpf_core_field_exists(task->__state) &&
	       bpf_core_field_exists(task->sched_info.last_queued) &&
	       bpf_core_field_exists(task->se.cfs_rq);
}

/* The runqueue's clock, which the scheduler has just updated. */
static __always_inline __u64 clock_of(struct task_struct *task)
{
	return task->se.cfs_rq->rq->clock;
}

static __always_inline __u64 throttled_time(struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return queue->throttled_clock_self_time;
	return bpf_core_field_exists(queue->throttled_clock_pelt_time)
		       ? queue->throttled_clock_pelt_time
		       : 0;
}

/* The agent runs this once, to tell "no waits" from "this kernel cannot measure waits". */
SEC("raw_tp")
int cw_sees_waits(void *context)
{
	return sees_waits();
}

/*
 * Two threads that take turns both wait, so a plain sum would count each moment twice. This returns
 * only the amount by which the wait raises the largest total of any one thread.
 */
static __always_inline __u64 beyond_the_worst(struct timeline *timeline, __u32 tid, __u64 waited_ns,
					      __u64 now)
{
	struct waiter *waiter = &timeline->waiters[tid % WAITER_SLOTS];
	__u64 worst;

	if (now - timeline->window_start_ns >= WINDOW_NS ||
	    now - waited_ns >= timeline->last_wait_ns + PAUSE_NS) {
		timeline->window++;
		timeline->window_start_ns = now;
		timeline->most_waited_ns = 0;
	}
	if (waiter->tid != tid || waiter->window != timeline->window)
		*waiter = (struct waiter){ .tid = tid, .window = timeline->window };
	waiter->waited_ns += waited_ns;
	worst = timeline->most_waited_ns;
	timeline->most_waited_ns = later(worst, waiter->waited_ns);
	timeline->last_wait_ns = now;
	return timeline->most_waited_ns - worst;
}

/* Counts, as delay, the overlap of an intruder's stint with a wait that began at `since`. */
__noinline int cw_blame_delay(struct stint *stint, __u64 owner_id, __u64 since)
{
	struct cw_stall_meter *stall = this_stall_meter();
	struct harm harm = { .victim_id = owner_id };

	if (!stint || !stall || stint->until_ns <= later(stint->from_ns, since))
		return 0;
	harm.delayed_ns = stint->until_ns - later(stint->from_ns, since);
	harm.loss = stint->loss;
	harm.reason = stint->reason;
	stint->until_ns -= harm.delayed_ns;
	count_harm(stall, &harm);
	return cw_blame(&harm, &stint->author, 0);
}

static __always_inline void blame_stints(__u64 owner_id, __u64 since)
{
	struct activity *activity = this_activity();

	for (int i = 0; activity && i < STINTS; i++)
		cw_blame_delay(&activity->stints[i], owner_id, since);
}

/*
 * A CPU idles with a thread queued only under CFS or real-time throttling. But a thread that slept
 * can seem to have been queued, so a quota is blamed only if the kernel has counted throttling too.
 */
static __always_inline void blame_limit(struct cw_stall_meter *stall,
					const struct timeline *timeline, struct task_struct *next)
{
	enum cw_loss loss = is_real_time(next) ? CW_LOSS_REAL_TIME_LIMIT : CW_LOSS_QUOTA;
	__u64 idle_ns = timeline->idle_ns;

	if (loss == CW_LOSS_QUOTA && throttled_time(next->se.cfs_rq) == timeline->throttled_ns)
		return;
	count_harm(stall,
		   &(struct harm){ .lost_ns = idle_ns, .delayed_ns = idle_ns, .loss = loss });
	if (idle_ns >= threshold_ns)
		send_stall(loss, idle_ns, next, 0, 0);
}

/* Attributes the wait of `next`, a thread of the owner that has been runnable since `queued`. */
static __noinline void explain_wait(struct cw_meter *meter, struct timeline *timeline,
				    struct task_struct *previous, struct task_struct *next,
				    __u64 queued)
{
	__u64 now = timeline->switched_ns;
	struct harm harm = { meter->owner_id, .loss = CW_LOSS_OWN_THREADS };
	__u64 own_ns = now - later(queued, timeline->back_ns);
	struct cw_stall_meter *stall = this_stall_meter();
	struct activity *activity = this_activity();
	struct author author;

	if (!stall || !activity)
		return;
	count_stall(stall, now - queued);
	if (queued <= timeline->left_ns && timeline->idle_ns) {
		blame_limit(stall, timeline, next);
		timeline->idle_ns = 0;
	}

	if (queued < timeline->left_ns)
		own_ns += timeline->left_ns - later(queued, timeline->earlier_back_ns);
	harm.lost_ns = harm.delayed_ns = beyond_the_worst(timeline, next->pid, own_ns, now);
	count_harm(stall, &harm);
	if (timeline->back_ns >= now)
		return;
	harm.reason = reason_for(activity, previous);
	name_author(&author, previous);
	if (harm.lost_ns)
		cw_blame(&harm, &author, 0);
	if (own_ns >= threshold_ns)
		send_stall(CW_LOSS_OWN_THREADS, own_ns, next, previous, 0);
}

static __always_inline void begin_timeline(struct timeline *timeline, __u64 owned_since, __u64 now)
{
	timeline->owned_since_ns = owned_since;
	timeline->earliest_ns = timeline->earlier_back_ns = timeline->back_ns = now;
	timeline->left_ns = timeline->idle_since_ns = timeline->idle_ns = 0;
	timeline->is_away = false;
}

/* Notes when the owner's threads leave the CPU and when they get it back. */
static __always_inline void follow_absences(const struct cw_meter *meter, struct timeline *timeline,
					    struct task_struct *previous, struct task_struct *next,
					    bool is_owners)
{
	__u64 now = clock_of(next);

	if (timeline->owned_since_ns != meter->owned_since_ns)
		begin_timeline(timeline, meter->owned_since_ns, now);

	if (timeline->is_away) {
		/* Count from the last switch seen, so that a missed switch counts nothing twice. */
		if (!previous->pid)
			timeline->idle_ns += now - timeline->switched_ns;
		if (is_owners) {
			timeline->is_away = false;
			timeline->earlier_back_ns = timeline->back_ns;
			timeline->back_ns = now;
		}
	} else if (!is_owners) {
		timeline->is_away = true;
		timeline->left_ns = now;
		timeline->idle_ns = 0;
		timeline->throttled_ns = throttled_time(previous->se.cfs_rq);
		timeline->left_runnable =
			previous->__state == TASK_RUNNING && previous->policy != SCHED_DEADLINE;
	}
	timeline->switched_ns = now;
	if (!next->pid)
		timeline->idle_since_ns = now;
}

static __always_inline bool has_waited(struct task_struct *next)
{
	return sees_waits() &&
	       clock_of(next) >= next->sched_info.last_queued + CW_SHORTEST_STALL_NS;
}

/* Counts the wait of `next`, a thread of the owner, unless it only seems to have waited. */
static __always_inline void end_wait(struct cw_meter *meter, struct timeline *timeline,
				     struct task_struct *previous, struct task_struct *next)
{
	__u64 now = timeline->switched_ns, queued = next->sched_info.last_queued;

	/* With delayed dequeue, migrating a sleeping thread can set its last_queued. */
	if (!queued || (queued <= timeline->idle_since_ns && !timeline->left_runnable))
		return;
	/* A deadline thread that has used its runtime stays queued until its next period. */
	if (next->policy == SCHED_DEADLINE)
		return;
	queued = later(queued, timeline->earliest_ns);
	if (now < queued + CW_SHORTEST_STALL_NS)
		return;
	if (queued < timeline->back_ns)
		blame_stints(meter->owner_id, bpf_ktime_get_ns() - (now - queued));
	explain_wait(meter, timeline, previous, next, queued);
}
