/*
 * On CPUs without load balancing, finds a thread that competes with its container's other threads
 * while another CPU of the container is less loaded. The agent then moves the thread. Nothing is
 * announced while the load is even.
 */
#pragma once

#include "threads.bpf.h"

/* A younger thread may be about to set its own affinity, and moving it could undo that. */
#define SETTLED_NS 50000000ULL
/* Long enough for the agent to move a thread, and for the move to show in the CPUs' loads. */
#define LOOK_INTERVAL_NS 5000000ULL
#define PEERS_PER_LOOK 4

/* The agent sets max_entries to the number of possible CPUs. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, CW_ABI_CPUS);
	__type(key, __u32);
	__type(value, struct cw_runqueue);
} runqueues SEC(".maps");

/* Returns NULL unless threads are spread from this CPU. */
static __always_inline struct cw_runqueue *note_load(__u32 cpu, struct task_struct *running)
{
	struct cw_runqueue *queue = bpf_map_lookup_elem(&runqueues, &cpu);

	if (!queue || !queue->spreads || !bpf_core_field_exists(running->se.cfs_rq))
		return NULL;
	queue->load = !running->pid           ? 0
		      : is_real_time(running) ? CW_FULL_LOAD
					      : running->se.cfs_rq->rq->nr_running;
	return queue;
}

/*
 * Looks for a less loaded CPU of the container, resuming where the last search ended. Returns -1 if
 * it finds none.
 */
static __always_inline int find_lighter_peer(struct cw_runqueue *queue)
{
	for (int i = 0; i < PEERS_PER_LOOK; i++) {
		__u32 cpu = queue->next_look;
		const struct cw_runqueue *peer = bpf_map_lookup_elem(&runqueues, &cpu);

		if (!peer)
			break;
		queue->next_look = peer->spreads ? peer->peer : queue->peer;
		if (peer->spreads && peer->load + 2 <= queue->load)
			return (int)cpu;
	}
	return -1;
}

/* `previous` and `next` must both be threads of the CPU's owner. */
static __always_inline void look_for_room(struct cw_runqueue *queue, struct task_struct *previous,
					  struct task_struct *next, __u64 owner_id)
{
	struct cw_thread_event event = { .container_id = owner_id, .type = CW_THREAD_CROWDED };
	__u64 now;
	int cpu;

	if (queue->load < 2 || queue->load == CW_FULL_LOAD || next->nr_cpus_allowed == 1)
		return;
	now = bpf_ktime_get_ns();
	if (now - queue->looked_ns < LOOK_INTERVAL_NS || now - previous->start_time < SETTLED_NS ||
	    now - next->start_time < SETTLED_NS)
		return;
	queue->looked_ns = now;
	cpu = find_lighter_peer(queue);
	event.cpu = cpu;
	if (cpu >= 0)
		announce_as(next, next->comm, &event);
}

/*
 * Loads are updated at context switches, which an idle or monopolised CPU may never have. So the
 * agent runs this on each CPU once, to take a first reading.
 */
SEC("raw_tp")
int cw_weigh(void *context)
{
	note_load(bpf_get_smp_processor_id(), bpf_get_current_task_btf());
	return 0;
}
