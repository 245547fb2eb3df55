/*
 * Follows tasks into and out of containers, and reports those that leave. Kernel threads are
 * ignored. A task that was both created and moved while no agent ran cannot be detected.
 *
 * The agent may start to track a container at any moment. So each tracepoint checks whether the
 * container is tracked before it looks up where the task is. In the other order, a task inside a
 * newly tracked container could appear to be outside it.
 */
#pragma once

#include "pods.bpf.h"
#include "records.bpf.h"
#include "threads.bpf.h"

/*
 * If a task leaves again this soon after the agent moved it back, something is fighting the agent.
 */
#define RELAPSE_NS 1000000000ULL
/* A move is visible before its tracepoint fires. After this long, no tracepoint is coming. */
#define MOVE_NS 50000000ULL

const volatile __u32 agent_pid;
__u64 reserved_mask[CW_ABI_MASK_WORDS];
/* Asks for a scan. The agent checks it after each read of the ring `sightings`. */
bool scan_wanted;

static __always_inline void note_departure(struct cw_task_entry *record, __u32 mover_pid)
{
	if (record->state == CW_TASK_INSIDE)
		__sync_fetch_and_add(&departures, 1);
	if (!record->mover_pid)
		record->mover_pid = mover_pid;
}

static __always_inline void report_escape(struct task_struct *task, struct cw_task_entry *record,
					  bool relapsed)
{
	struct cw_violation violation = {
		.type = CW_VIOLATION_ESCAPE,
		.container_id = record->container_id,
		.home_id = record->home_id,
		.mover_pid = record->mover_pid,
		.repeated = record->state == CW_TASK_ESCAPE_REPORTED,
		.alone = !is_leader(task) || has_left_alone(task),
		.relapsed = relapsed,
	};

	if (violation.repeated && may_leave(record))
		return;
	/* Set before reporting, because the agent may move the task back as soon as it is told. */
	record->state = CW_TASK_ESCAPE_REPORTED;
	if (report(task, &violation))
		return;
	scan_wanted = true;
	if (!violation.repeated)
		record->state = CW_TASK_ESCAPED;
}

/*
 * An escape from an untracked container is only recorded. The scan that runs once the agent tracks
 * the container reports it.
 */
static __always_inline void note_escape(struct task_struct *task, struct cw_task_entry *record,
					__u32 mover_pid, bool tracked, bool relapsed)
{
	note_departure(record, mover_pid);
	if (tracked)
		report_escape(task, record, relapsed);
	else if (record->state == CW_TASK_INSIDE)
		record->state = CW_TASK_ESCAPED;
}

/*
 * The id of the tracked container that `cgroup` is in. Failing that, the id of the untracked pod
 * container that it is in, which is then added to `awaited`. Otherwise 0.
 */
static __always_inline __u64 container_at(struct cgroup *cgroup, const struct place *place)
{
	struct kernfs_node *directory = place->entry ? NULL : pod_container_of(cgroup);
	__u8 present = 1;
	__u64 id;

	if (!directory)
		return place->container_id;
	id = directory->id;
	bpf_map_update_elem(&awaited, &id, &present, BPF_ANY);
	return id;
}

static __always_inline void note_arrival(struct task_struct *task, __u64 container_id,
					 __u64 home_id, bool whole, bool is_return)
{
	__u64 now = bpf_ktime_get_ns();
	struct task_moves *own = note_enrolled(task, now);

	enrol(task, container_id, home_id);
	/* When the agent moves a process back, its other threads keep their recorded cgroups. */
	if (own && is_return) {
		own->returned_ns = now;
	} else if (own && whole) {
		own->container_id = container_id;
		own->home_id = home_id;
		own->whole_ns = now;
	}
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(cw_task_moved, struct cgroup *target, const char *path, struct task_struct *task,
	     bool whole)
{
	__u32 mover_pid = bpf_get_current_pid_tgid() >> 32;
	bool by_agent = mover_pid == agent_pid, tracked;
	struct cw_task_entry *record;
	struct task_moves *own;
	struct place place;
	__u64 container_id;

	if (target->root->hierarchy_id != hierarchy_id || (task->flags & PF_KTHREAD))
		return 0;
	record = updated_record_of(task);
	tracked = is_tracked(record);
	place = place_in(target);
	if (place.too_deep)
		return 0;
	container_id = tracked ? place.container_id : container_at(target, &place);

	/*
	 * The agent may move a task between containers, since `run` can be called from inside one.
	 */
	if (container_id && (!tracked || by_agent || record->container_id == container_id)) {
		note_arrival(task, container_id, place.cgroup_id, whole,
			     by_agent && record && record->container_id == container_id);
		return 0;
	}
	if (!record)
		return 0;
	own = make_moves(task);
	if (own)
		own->left_alone = !whole;
	note_escape(task, record, mover_pid, tracked,
		    own && bpf_ktime_get_ns() - own->returned_ns < RELAPSE_NS);
	return 0;
}

/* Unlike sched_process_fork, this also fires for io_uring's and vhost's threads. */
SEC("tp_btf/task_newtask")
int BPF_PROG(cw_task_born, struct task_struct *task, __u64 clone_flags)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	bool is_sent = clone_flags & CLONE_INTO_CGROUP, tracked;
	struct cw_task_entry *record;
	struct place place;
	__u64 container_id;

	if (task->flags & PF_KTHREAD)
		return 0;
	record = updated_record_of(parent);
	tracked = is_tracked(record);
	place = place_of(task);
	note_birth(task, place.container_id);
	container_id =
		is_sent && !tracked ? container_at(cgroup_of(task), &place) : place.container_id;
	if (container_id && (!tracked || record->container_id == container_id)) {
		enrol(task, container_id, place.cgroup_id);
		return 0;
	}

	/*
	 * Do not inherit a record that the scan is dropping: it may already be past the child's
	 * pid.
	 */
	if (is_scanning && is_void(record))
		return 0;

	/*
	 * The parent has escaped, or its container is not tracked yet, or the child was cloned into
	 * another cgroup. In each case the child inherits the parent's record.
	 */
	record = record ? write_record(task, *record) : NULL;
	if (!record || place.too_deep || !is_leader(task) || !(tracked || is_sent))
		return 0;
	note_escape(task, record, is_sent ? parent->tgid : 0, tracked, false);
	return 0;
}

/*
 * Reports a process that has asked for reserved CPUs only. Every container inherits such an
 * affinity from a runtime that is bound to the reserved CPUs.
 */
static __always_inline void check_request(struct task_struct *task, struct cw_task_entry *record)
{
	struct cw_violation violation = {
		.type = CW_VIOLATION_RESERVED_REQUEST,
		.container_id = record->container_id,
	};
	const struct cpumask *request =
		bpf_core_field_exists(task->user_cpus_ptr) ? task->user_cpus_ptr : NULL;

	if (request && is_leader(task) && !record->request_reported &&
	    !reaches_outside(request, reserved_mask))
		record->request_reported = report(task, &violation);
}

/* Only the move's tracepoint knows who moved the task, so a scan gives it time to fire. */
static __always_inline bool may_be_moving(struct task_struct *task,
					  const struct cw_task_entry *record)
{
	struct task_moves *own = record->state == CW_TASK_INSIDE ? make_moves(task) : NULL;
	__u64 now = bpf_ktime_get_ns();

	if (!own)
		return false;
	if (own->missed_ns <= enrolled_at(task))
		own->missed_ns = now;
	return now - own->missed_ns < MOVE_NS;
}

static __always_inline void report_missed(struct task_struct *task, struct cw_task_entry *record)
{
	if (!may_be_moving(task, record)) {
		note_escape(task, record, 0, true, false);
	} else if (!scan_wanted) {
		scan_wanted = true;
		report(task, &(struct cw_violation){ .type = CW_VIOLATION_SUSPECTED });
	}
}

/* A process that left with all its threads is reported once, through its leader. */
static __always_inline void report_missed_escape(struct task_struct *task,
						 struct cw_task_entry *record)
{
	struct task_struct *leader = task->group_leader;

	if (!goes_with_leader(task))
		report_missed(task, record);
	else if ((leader->flags & PF_EXITING) && (record = record_of(leader)))
		report_missed(leader, record);
}

/*
 * Reports an unnoticed escape before it drops the record, because the escape may be the reason why
 * the container has gone.
 */
static __always_inline void drop_record(struct task_struct *task, struct cw_task_entry *record,
					const struct place *place)
{
	struct task_struct *leader = task->group_leader;
	/* The scan skips a leader that has exited, so this thread handles the leader's record. */
	bool stands_for_leader = (leader->flags & PF_EXITING) && is_void(record_of(leader));

	if (record->state == CW_TASK_INSIDE && record->home_id != place->cgroup_id &&
	    (stands_for_leader || !goes_with_leader(task)))
		report_escape(task, record, false);
	bpf_task_storage_delete(&tasks, task);
	if (stands_for_leader)
		bpf_task_storage_delete(&tasks, leader);
}

/*
 * Returns whether the agent has moved the task's process back since the task's record was written.
 * If that left the thread in another cgroup than its own, the thread is reported.
 */
static __always_inline bool check_return(struct task_struct *task,
					 const struct cw_task_entry *record,
					 const struct place *place)
{
	struct task_moves *process = moves_of(task->group_leader);
	struct cw_violation violation = {
		.type = CW_VIOLATION_DISPLACED,
		.container_id = place->container_id,
		.home_id = record->home_id,
	};

	if (!process || process->returned_ns <= enrolled_at(task))
		return false;
	if (record->container_id == place->container_id && record->home_id != place->cgroup_id)
		report(task, &violation);
	return true;
}

/*
 * The sweep over all tasks. Finds what the events missed, and gives records to tasks without one.
 */
SEC("iter/task")
int cw_scan(struct bpf_iter__task *context)
{
	struct cw_violation violation = { .type = CW_VIOLATION_WRONG_MASK };
	struct task_struct *task = context->task;
	struct cw_task_entry *record, found;
	struct place place;

	if (!task || (task->flags & (PF_EXITING | PF_KTHREAD)))
		return 0;
	place = place_of(task);
	record = updated_record_of(task);
	if (record && is_void(record)) {
		drop_record(task, record, &place);
		record = NULL;
	}
	if (place.too_deep)
		return 0;
	check_thread(task, place.container_id);

	/*
	 * A task that left a container which is not tracked yet is reported only once, and may then
	 * join another container.
	 */
	if (record && record->container_id != place.container_id &&
	    record->home_id != place.cgroup_id &&
	    (record->state == CW_TASK_INSIDE || is_tracked(record))) {
		report_missed_escape(task, record);
		return 0;
	}
	if (!place.entry)
		return 0;

	/*
	 * Copy the record before any report, since the agent may then move the task and change it.
	 */
	found = record ? *record : (struct cw_task_entry){ 0 };
	if (found.container_id != place.container_id || found.home_id != place.cgroup_id ||
	    found.state != CW_TASK_INSIDE)
		enrol(task, place.container_id, place.cgroup_id);
	if ((task->group_leader->flags & PF_EXITING) && !record_of(task->group_leader))
		enrol(task->group_leader, place.container_id, place.cgroup_id);
	if (check_return(task, &found, &place))
		note_enrolled(task, bpf_ktime_get_ns());

	/* A task that had no record may be in mid-attach, so leave its mask to the next sweep. */
	violation.container_id = place.container_id;
	if (found.container_id && reaches_outside(&task->cpus_mask, place.entry->allowed_mask))
		report(task, &violation);
	record = record_of(task);
	if (record)
		check_request(task, record);
	return 0;
}
