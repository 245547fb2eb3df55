/*
 * Announces the threads of the containers that the agent follows: each that is born, named or
 * ends, and each that is no longer as the agent last saw it. The kernel has no tracepoint for a
 * change of affinity or priority, so those show when the thread is next switched in, or in a scan.
 *
 * These events have their own ring, so that a storm of them cannot crowd out a violation.
 */
#pragma once

#include "shared.bpf.h"

/* By container id. The value is an enum cw_following. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, CW_MAX_CONTAINERS);
	__type(key, __u64);
	__type(value, __u8);
} followed SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, CW_MAX_THREADS);
	__type(key, __u32);
	__type(value, struct cw_thread_entry);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 128 * 1024);
} thread_events SEC(".maps");

__u64 thread_events_lost;

static __always_inline enum cw_following following_of(__u64 container_id)
{
	__u8 *following = container_id ? bpf_map_lookup_elem(&followed, &container_id) : NULL;

	return following ? *following : CW_FOLLOW_NONE;
}

static __always_inline struct cw_thread_entry *entry_of(struct task_struct *task)
{
	__u32 tid = task->pid;

	return bpf_map_lookup_elem(&threads, &tid);
}

/* Returns false if the ring is full. */
static __always_inline bool announce_as(struct task_struct *task, const char *name,
					struct cw_thread_event *event)
{
	event->time_ns = bpf_ktime_get_ns();
	event->pid = task->tgid;
	event->tid = task->pid;
	event->cpu_count = task->nr_cpus_allowed;
	bpf_probe_read_kernel_str(event->name, sizeof(event->name), name);
	if (bpf_ringbuf_output(&thread_events, event, sizeof(*event), 0) == 0)
		return true;
	__sync_fetch_and_add(&thread_events_lost, 1);
	return false;
}

static __always_inline bool announce_thread(struct task_struct *task, __u64 container_id,
					    enum cw_thread_event_type type)
{
	return announce_as(task, task->comm,
			   &(struct cw_thread_event){ .container_id = container_id, .type = type });
}

static __always_inline bool is_of_interest(struct task_struct *task, enum cw_following following)
{
	return following == CW_FOLLOW_ALL ||
	       (following == CW_FOLLOW_PINNED && task->nr_cpus_allowed == 1);
}

static __always_inline bool has_other_priority(struct task_struct *task,
					       const struct cw_thread_entry *entry)
{
	return entry->priority &&
	       (task->policy != SCHED_FIFO || task->rt_priority != entry->priority);
}

/*
 * Whether a thread that is being switched in differs from its entry. The test of the affinity is
 * exact only if the entry has a single CPU.
 */
static __always_inline bool looks_changed(struct task_struct *task, enum cw_following following,
					  __u32 cpu)
{
	const struct cw_thread_entry *entry = entry_of(task);

	if (!entry)
		return is_of_interest(task, following);
	return (int)entry->cpu_count != task->nr_cpus_allowed || !mask_has(entry->mask, cpu) ||
	       has_other_priority(task, entry);
}

static __always_inline bool has_other_name(struct task_struct *task,
					   const struct cw_thread_entry *entry)
{
	__u64 name[2] = { 0 };

	bpf_probe_read_kernel_str(name, sizeof(name), task->comm);
	return name[0] != ((__u64 *)entry->name)[0] || name[1] != ((__u64 *)entry->name)[1];
}

/* Called by the scan for each thread. */
static __always_inline void check_thread(struct task_struct *task, __u64 container_id)
{
	const struct cw_thread_entry *entry = entry_of(task);

	if (entry && entry->container_id != container_id)
		announce_thread(task, entry->container_id, CW_THREAD_LEFT);
	else if (entry ? (int)entry->cpu_count != task->nr_cpus_allowed ||
				 reaches_outside(&task->cpus_mask, entry->mask) ||
				 has_other_priority(task, entry) || has_other_name(task, entry)
		       : is_of_interest(task, following_of(container_id)))
		announce_thread(task, container_id, CW_THREAD_CHANGED);
}

static __always_inline void note_birth(struct task_struct *task, __u64 container_id)
{
	if (following_of(container_id) == CW_FOLLOW_ALL)
		announce_thread(task, container_id, CW_THREAD_NAMED);
}

/* task_rename fires before task->comm is updated, and also fires on exec. */
SEC("tp_btf/task_rename")
int BPF_PROG(cw_thread_named, struct task_struct *task, const char *name)
{
	struct cw_thread_event event = { .container_id = place_of(task).container_id,
					 .type = CW_THREAD_NAMED };

	note_author_change();
	if (!(task->flags & (PF_KTHREAD | PF_EXITING)) &&
	    following_of(event.container_id) == CW_FOLLOW_ALL)
		announce_as(task, name, &event);
	return 0;
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(cw_thread_moved, struct cgroup *target, const char *path, struct task_struct *task,
	     bool whole)
{
	const struct cw_thread_entry *entry = entry_of(task);
	__u64 container_id;

	note_author_change();
	if (target->root->hierarchy_id != hierarchy_id || (task->flags & PF_KTHREAD))
		return 0;
	container_id = place_in(target).container_id;
	if (entry && entry->container_id != container_id)
		announce_thread(task, entry->container_id, CW_THREAD_LEFT);
	if (following_of(container_id) == CW_FOLLOW_ALL)
		announce_thread(task, container_id,
				whole && task->signal->nr_threads > 1 ? CW_THREAD_ARRIVED
								      : CW_THREAD_NAMED);
	return 0;
}

/* A thread with no entry is announced too, because the agent may be about to add its entry. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(cw_thread_ended, struct task_struct *task)
{
	const struct cw_thread_entry *entry = entry_of(task);
	__u64 container_id = entry ? entry->container_id : place_of(task).container_id;
	__u32 tid = task->pid;

	if (entry)
		bpf_map_delete_elem(&threads, &tid);
	if (entry || is_of_interest(task, following_of(container_id)))
		announce_thread(task, container_id, CW_THREAD_ENDED);
	return 0;
}
