/*
 * Keeps, in each task, a record of the container that it belongs to, and reports a task that is
 * anywhere else. The kernel forgets where a task came from, so only this record can show an
 * escape whose event was lost, or that happened while no agent ran.
 *
 * It cannot see a task that was both born and moved while no agent ran.
 */
#pragma once

#include "shared.bpf.h"

const volatile __u32 agent_pid;
/* How many words of a task's affinity mask the machine uses. */
const volatile __u32 mask_words;
__u64 reserved_mask[CW_ABI_MASK_WORDS];

static __always_inline void write_record(struct task_struct *task, struct cw_task_entry *content)
{
	struct cw_task_entry *record =
		bpf_task_storage_get(&tasks, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (record)
		*record = *content;
	else
		COUNT(task_records_failed);
}

static __always_inline void enrol(struct task_struct *task, const struct place *place)
{
	struct cw_task_entry content = {
		.container_id = place->container_id,
		.home_id = place->cgroup_id,
	};

	write_record(task, &content);
}

/* The task's record, unless its container is one that the agent does not know (any more). */
static __always_inline struct cw_task_entry *live_record_of(struct task_struct *task)
{
	struct cw_task_entry *record = record_of(task);

	return record && bpf_map_lookup_elem(&cgroups, &record->container_id) ? record : NULL;
}

static __always_inline void report_escape(struct task_struct *task, struct cw_task_entry *record,
					  __u32 mover_pid)
{
	struct cw_sighting sighting = {
		.type = CW_SIGHTING_ESCAPE,
		.container_id = record->container_id,
		.home_id = record->home_id,
		.repeated = record->state == CW_TASK_ESCAPE_REPORTED,
	};

	if (record->state == CW_TASK_INSIDE)
		record->mover_pid = mover_pid;
	sighting.mover_pid = record->mover_pid;
	/* Set first: once the report is out, the agent may return the task at any moment. */
	record->state = CW_TASK_ESCAPE_REPORTED;
	if (!report(task, &sighting) && !sighting.repeated)
		record->state = CW_TASK_ESCAPED;
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(cw_task_moved, struct cgroup *target, const char *path, struct task_struct *task)
{
	__u32 mover_pid = bpf_get_current_pid_tgid() >> 32;
	struct cw_task_entry *record;
	struct place place;

	if (target->root->hierarchy_id != hierarchy_id)
		return 0;
	place = place_of(task);
	record = live_record_of(task);
	if (place.too_deep)
		return 0;

	/* The agent may move a task to another container: `run` may be called from one. */
	if (record && record->container_id != place.container_id &&
	    !(place.entry && mover_pid == agent_pid))
		report_escape(task, record, mover_pid);
	else if (place.entry)
		enrol(task, &place);
	return 0;
}

/* Unlike sched_process_fork, this also fires for io_uring's and vhost's threads. */
SEC("tp_btf/task_newtask")
int BPF_PROG(cw_task_born, struct task_struct *task)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	struct cw_task_entry *inherited = live_record_of(parent);
	struct place place = place_of(task);
	struct cw_task_entry content, *record;

	if (place.too_deep)
		return 0;
	if (!inherited || inherited->container_id == place.container_id) {
		if (place.entry)
			enrol(task, &place);
		return 0;
	}

	/* Born outside: to a parent that escaped, or by CLONE_INTO_CGROUP. */
	content = *inherited;
	write_record(task, &content);
	record = record_of(task);
	if (record && task->pid == task->tgid)
		report_escape(task, record, parent->tgid);
	return 0;
}

static __always_inline bool reaches_outside(const struct cpumask *mask, const __u64 *bounds)
{
	__u64 words[CW_ABI_MASK_WORDS] = { 0 };
	__u64 outside = 0;

	bpf_probe_read_kernel(words, mask_words * sizeof(__u64), mask);
	for (int i = 0; i < CW_ABI_MASK_WORDS; i++)
		outside |= words[i] & ~bounds[i];
	return outside != 0;
}

/* A runtime that is bound to the reserved CPUs passes that wish on to every container. */
static __always_inline void check_request(struct task_struct *task, struct cw_task_entry *record)
{
	struct cw_sighting sighting = {
		.type = CW_SIGHTING_RESERVED_REQUEST,
		.container_id = record->container_id,
	};
	const struct cpumask *request =
		bpf_core_field_exists(task->user_cpus_ptr) ? task->user_cpus_ptr : NULL;

	if (request && task->pid == task->tgid && !record->request_reported &&
	    !reaches_outside(request, reserved_mask))
		record->request_reported = report(task, &sighting);
}

static __always_inline bool is_with_leader(struct task_struct *task, const struct place *place)
{
	return task->pid != task->tgid &&
	       place_of(task->group_leader).cgroup_id == place->cgroup_id;
}

/* The sweep over all tasks. It finds what events missed, and enrols tasks that have no record. */
SEC("iter/task")
int cw_scan(struct bpf_iter__task *context)
{
	struct cw_sighting sighting = { .type = CW_SIGHTING_WRONG_MASK };
	struct task_struct *task = context->task;
	struct cw_task_entry *record;
	struct place place;

	if (!task || (task->flags & PF_EXITING))
		return 0;
	place = place_of(task);
	record = record_of(task);
	if (place.too_deep)
		return 0;

	if (record && record->container_id != place.container_id &&
	    record->home_id != place.cgroup_id) {
		/* A process that left whole is reported once, through its leader. */
		if (!is_with_leader(task, &place))
			report_escape(task, record, 0);
		return 0;
	}
	if (!place.entry)
		return 0;

	/* A task with no record may be half attached: its mask can wait for the next sweep. */
	sighting.container_id = place.container_id;
	if (record && reaches_outside(&task->cpus_mask, place.entry->allowed_mask))
		report(task, &sighting);
	if (!record || record->home_id != place.cgroup_id || record->state != CW_TASK_INSIDE)
		enrol(task, &place);
	record = record_of(task);
	if (record)
		check_request(task, record);
	return 0;
}
