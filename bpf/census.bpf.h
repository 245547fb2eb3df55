/*
 * Lists a container's tasks. A walk of the container's cgroups can miss a task that moves between
 * them, so this iterates by pid, which a move does not change.
 */
#pragma once

#include "records.bpf.h"

/* A task that is nested deeper than this in its container is found only by its task record. */
#define MAX_CENSUS_NESTING 64

static __always_inline bool lies_in(struct cgroup *cgroup, __u64 id)
{
	for (int i = 0; i <= MAX_CENSUS_NESTING && cgroup->level > 0; i++) {
		if (cgroup->kn->id == id)
			return true;
		cgroup = cgroup->self.parent->cgroup;
	}
	return false;
}

static __always_inline bool is_owed_to(const struct cw_task_entry *record, __u64 id)
{
	return record && record->container_id == id &&
	       (record->state == CW_TASK_INSIDE || !may_leave(record));
}

/* If `census_id` is 0, lists every container's tasks that have left their recorded cgroup. */
SEC("iter/task")
int cw_census(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct cw_member member = { .container_id = census_id };
	struct cw_task_entry *record;

	if (!task || (task->flags & (PF_EXITING | PF_KTHREAD)))
		return 0;
	record = updated_record_of(task);
	if (!member.container_id) {
		if (!record || record->home_id == cgroup_of(task)->kn->id)
			return 0;
		member.container_id = record->container_id;
	} else if (!is_owed_to(record, member.container_id) &&
		   !lies_in(cgroup_of(task), member.container_id)) {
		return 0;
	}
	member.pid = task->tgid;
	bpf_seq_write(context->meta->seq, &member, sizeof(member));
	return 0;
}
