/*
 * Remembers the processes that exited last. The write watch gives only a pid, and a writer such as
 * `sh -c 'echo ...'` is gone before /proc can be read. fexit on the write would do as well, but
 * many kernels refuse it, and none refuses this tracepoint.
 */
#pragma once

#include "shared.bpf.h"

#define MAX_LEVELS 16

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, CW_ABI_EXITS);
	__type(key, __u32);
	__type(value, struct cw_exit_entry);
} exits SEC(".maps");

/*
 * Copies the cgroup's path, because the cgroup may be removed before the agent can look up its id.
 */
static __always_inline void copy_names(struct cw_exit_entry *entry, struct cgroup *cgroup)
{
	__u64 used = 0;

	entry->cgroup_levels = cgroup->level;
	entry->cgroup_names = 0;
	for (int i = 0; i < MAX_LEVELS && cgroup->level > 0; i++) {
		long size;

		if (used > sizeof(entry->cgroup) - NAME_SIZE)
			return;
		size = bpf_probe_read_kernel_str(entry->cgroup + used, NAME_SIZE, cgroup->kn->name);
		if (size <= 0)
			return;
		used += size;
		entry->cgroup_names++;
		cgroup = cgroup->self.parent->cgroup;
	}
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(cw_exiting, struct task_struct *task)
{
	__u32 slot = (__u32)task->tgid % CW_ABI_EXITS;
	struct cw_exit_entry *entry = bpf_map_lookup_elem(&exits, &slot);
	struct cgroup *cgroup = task->cgroups->dfl_cgrp;

	if (!entry || task->pid != task->tgid)
		return 0;
	/*
	 * When a thread other than the leader calls exec, the leader exits and the thread takes
	 * over its pid and start time. That is not a reuse of the pid.
	 */
	entry->is_reused = entry->pid == (__u32)task->tgid &&
			   (entry->is_reused || entry->start_ns != task->start_boottime);
	/* Clear the pid first, so that a reader does not match a half-written entry. */
	entry->pid = 0;
	entry->start_ns = task->start_boottime;
	bpf_probe_read_kernel_str(entry->command, sizeof(entry->command), task->comm);
	if (hierarchy_id && !cgroup->level)
		cgroup = task->cgroups->subsys[0]->cgroup;
	copy_names(entry, cgroup);
	entry->pid = task->tgid;
	return 0;
}
