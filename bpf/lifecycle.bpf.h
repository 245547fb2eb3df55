/*
 * Announces cgroups as they are made, entered and removed, which is how the agent finds
 * containers under any runtime. These events have their own ring, so that a storm of them cannot
 * delay a repair.
 */
#pragma once

#include "shared.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 512 * 1024);
} cgroup_events SEC(".maps");

/* An event is too large for the stack. The tracepoints that use this hold one global lock. */
static struct cw_cgroup_event scratch;

static __always_inline void send(void *event, __u64 size)
{
	if (bpf_ringbuf_output(&cgroup_events, event, size, 0) != 0)
		COUNT(cgroup_events_dropped);
}

static __always_inline void announce(struct cgroup *cgroup, const char *path, __u64 type)
{
	long length;

	if (cgroup->root->hierarchy_id != hierarchy_id)
		return;
	length = bpf_probe_read_kernel_str(scratch.path, sizeof(scratch.path), path);
	if (length <= 0 || length > CW_ABI_PATH_SIZE) {
		COUNT(cgroup_events_dropped);
		return;
	}
	scratch.time_ns = bpf_ktime_get_ns();
	scratch.type = type;
	send(&scratch, __builtin_offsetof(struct cw_cgroup_event, path) + length);
}

static __always_inline void announce_entry(struct task_struct *task)
{
	__u64 event[] = { bpf_ktime_get_ns(), CW_CGROUP_ENTERED, 0 };

	if (!place_of(task).entry)
		send(event, sizeof(event));
}

SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(cw_made, struct cgroup *cgroup, const char *path)
{
	announce(cgroup, path, CW_CGROUP_MADE);
	return 0;
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(cw_removed, struct cgroup *cgroup, const char *path)
{
	announce(cgroup, path, CW_CGROUP_REMOVED);
	return 0;
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(cw_entered, struct cgroup *target, const char *path, struct task_struct *task)
{
	if (target->root->hierarchy_id == hierarchy_id)
		announce_entry(task);
	return 0;
}

/* A task that is born into a cgroup is never attached to it. */
SEC("tp_btf/task_newtask")
int BPF_PROG(cw_born_into, struct task_struct *task, __u64 clone_flags)
{
	if (clone_flags & CLONE_INTO_CGROUP)
		announce_entry(task);
	return 0;
}
