/*
 * Announces cgroups as they are made, entered and removed, which is how the agent finds
 * containers under any runtime. These events have their own ring, so that a storm of them cannot
 * delay a repair.
 */
#pragma once

#include "pods.bpf.h"
#include "shared.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 * 1024);
} cgroup_events SEC(".maps");

#define EVENT_HEAD_SIZE __builtin_offsetof(struct cw_cgroup_event, path)

/*
 * An event is too large for the BPF stack. One buffer is enough, because the kernel fires these
 * tracepoints under one global lock.
 */
static struct cw_cgroup_event scratch;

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
	if (bpf_ringbuf_output(&cgroup_events, &scratch, EVENT_HEAD_SIZE + length, 0) != 0)
		COUNT(cgroup_events_dropped);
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
	if (!place_in(target).entry)
		announce(target, path, CW_CGROUP_ENTERED);
	return 0;
}

/* A task that is created with CLONE_INTO_CGROUP does not fire cgroup_attach_task. */
SEC("tp_btf/task_newtask")
int BPF_PROG(cw_born_into, struct task_struct *task, __u64 clone_flags)
{
	struct kernfs_node *container;
	struct cw_cgroup_event *event;

	if (!(clone_flags & CLONE_INTO_CGROUP) || place_of(task).entry)
		return 0;
	container = pod_container_of(cgroup_of(task));
	if (!container)
		return 0;
	event = bpf_ringbuf_reserve(&cgroup_events, EVENT_HEAD_SIZE + NAME_SIZE, 0);
	if (!event) {
		COUNT(cgroup_events_dropped);
		return 0;
	}
	event->time_ns = bpf_ktime_get_ns();
	event->type = CW_CGROUP_BORN_INTO;
	bpf_probe_read_kernel_str(event->path, NAME_SIZE, container->name);
	bpf_ringbuf_submit(event, 0);
	return 0;
}
