/*
 * Counts the stalls on each exclusive CPU, and the time that its owner loses with no intruder to
 * blame. The scheduler notes when each thread was queued, so a switch here reads no clock.
 */
#pragma once

#include "meter.bpf.h"

#define WAITER_SLOTS 32
/* Threads that wait this long after the last are not taking turns with those. */
#define PAUSE_NS 10000000

/* How long a thread has waited behind the owner's others, within one window. */
struct waiter {
	__u32 tid;
	__u32 window;
	__u64 waited_ns;
};

/* Times are by the runqueue's clock. The owner's threads had the CPU from `back_ns` on. */
struct timeline {
	__u64 owned_since_ns; /* as the meter had it when these began */
	__u64 earliest_ns;
	__u64 earlier_back_ns; /* they also had it from then until `left_ns` */
	__u64 left_ns;
	__u64 back_ns;
	__u64 switched_ns;
	__u64 idle_since_ns;
	__u64 idle_ns; /* since `left_ns`, and not yet counted */
	bool is_away;
	bool left_runnable;
	__u32 window;
	__u64 window_start_ns;
	__u64 last_wait_ns;   /* when it ended */
	__u64 most_waited_ns; /* by any one thread in that window */
	struct waiter waiters[WAITER_SLOTS];

	/* By the monotonic clock, for each kind of loss. */
	struct {
		__u64 window_start_ns;
		__u64 longest_ns;
	} sent[CW_LOSS_COUNT];
} __attribute__((aligned(64)));

/* The agent sizes these two to the machine. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, CW_ABI_CPUS);
	__type(key, __u32);
	__type(value, struct cw_stall_meter);
} stalls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, CW_ABI_CPUS);
	__type(key, __u32);
	__type(value, struct timeline);
} timelines SEC(".maps");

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

/* Sends a stall that has just ended, unless a longer one of its kind went a moment ago. */
static __always_inline void send_stall(struct cw_meter *meter, struct cw_sample *sample,
				       struct task_struct *waiter)
{
	__u32 cpu = bpf_get_smp_processor_id(), loss = sample->loss;
	struct timeline *timeline = bpf_map_lookup_elem(&timelines, &cpu);

	if (!timeline || loss >= CW_LOSS_COUNT)
		return;
	sample->end_ns = bpf_ktime_get_ns();
	if (!is_longest_yet(sample, &timeline->sent[loss].window_start_ns,
			    &timeline->sent[loss].longest_ns))
		return;

	sample->owner_id = meter->owner_id;
	sample->waiter_tid = waiter->pid;
	bpf_probe_read_kernel_str(sample->waiter, sizeof(sample->waiter), waiter->comm);
	send_sample(meter, sample);
}

static __always_inline bool sees_waits(void)
{
	struct task_struct *task = 0;

	return bpf_core_field_exists(task->__state) &&
	       bpf_core_field_exists(task->sched_info.last_queued) &&
	       bpf_core_field_exists(task->se.cfs_rq);
}

/* The agent runs this once, to tell a count of nothing from no count. */
SEC("raw_tp")
int cw_sees_waits(void *context)
{
	return sees_waits();
}

/*
 * Two threads that take turns both wait, and a sum would count each moment twice. So only what
 * raises the total of the thread that has waited most is added.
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

/* `next`, of the owner's, has waited since `queued`. */
static __always_inline void explain_wait(struct cw_meter *meter, struct timeline *timeline,
					 struct task_struct *previous, struct task_struct *next,
					 __u64 queued, __u64 now)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct cw_stall_meter *stall = bpf_map_lookup_elem(&stalls, &cpu);
	__u64 own_ns = now - later(queued, timeline->back_ns);

	if (!stall)
		return;
	count_stall(stall, now - queued);

	/* Only a limit lets a CPU idle while a thread is queued there. */
	if (queued <= timeline->left_ns && timeline->idle_ns) {
		struct cw_sample sample = {
			.length_ns = timeline->idle_ns,
			.loss = is_real_time(next) ? CW_LOSS_REAL_TIME_LIMIT : CW_LOSS_QUOTA,
		};

		stall->counts.lost_ns[sample.loss] += sample.length_ns;
		timeline->idle_ns = 0;
		if (sample.length_ns >= threshold_ns)
			send_stall(meter, &sample, next);
	}

	if (queued < timeline->left_ns)
		own_ns += timeline->left_ns - later(queued, timeline->earlier_back_ns);
	stall->counts.lost_ns[CW_LOSS_OWN_THREADS] +=
		beyond_the_worst(timeline, next->pid, own_ns, now);
	if (own_ns >= threshold_ns && timeline->back_ns < now) {
		struct cw_sample sample = { .length_ns = own_ns, .loss = CW_LOSS_OWN_THREADS };

		name_runner(&sample, previous);
		send_stall(meter, &sample, next);
	}
}

static __always_inline void begin_timeline(struct timeline *timeline, __u64 owned_since, __u64 now)
{
	timeline->owned_since_ns = owned_since;
	timeline->earliest_ns = timeline->earlier_back_ns = timeline->back_ns = now;
	timeline->left_ns = timeline->idle_since_ns = timeline->idle_ns = 0;
	timeline->is_away = false;
}

static __always_inline void follow_waits(struct cw_meter *meter, __u32 cpu,
					 struct task_struct *previous, struct task_struct *next,
					 bool is_owners)
{
	struct timeline *timeline = bpf_map_lookup_elem(&timelines, &cpu);
	__u64 now, queued;

	if (!timeline || !sees_waits())
		return;
	now = next->se.cfs_rq->rq->clock;
	if (timeline->owned_since_ns != meter->owned_since_ns)
		begin_timeline(timeline, meter->owned_since_ns, now);

	if (timeline->is_away) {
		/* From the last switch, so that nothing counts twice if one went unseen. */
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
		timeline->left_runnable = previous->__state == TASK_RUNNING;
	}
	timeline->switched_ns = now;
	if (!next->pid)
		timeline->idle_since_ns = now;
	if (!is_owners)
		return;

	queued = next->sched_info.last_queued;
	/* A sleeper whose dequeue is delayed can be stamped as queued when it is migrated. */
	if (!queued || (queued <= timeline->idle_since_ns && !timeline->left_runnable))
		return;
	queued = later(queued, timeline->earliest_ns);
	if (now >= queued + CW_SHORTEST_STALL_NS)
		explain_wait(meter, timeline, previous, next, queued, now);
}
