/*
 * Tracks what each CPU is running and on whose behalf, so that lost time can be blamed on whoever
 * caused it (the "author").
 */
#pragma once

#include "cpu_state.bpf.h"

/* Returns the address of the work item that the task runs, or 0. */
static __always_inline __u64 current_work(struct task_struct *task)
{
	struct kthread *thread;
	struct worker *worker;

	if (!(task->flags & PF_WQ_WORKER) || !bpf_core_field_exists(task->worker_private))
		return 0;
	thread = BPF_CORE_READ(task, worker_private);
	worker = BPF_CORE_READ(thread, data);
	return (__u64)BPF_CORE_READ(worker, current_work);
}

/*
 * Whether the CPU is in an interrupt handler or a softirq, in which case the thread is not to
 * blame. The softirq is matched by thread because on PREEMPT_RT it can sleep.
 */
static __always_inline bool is_interrupted(__u32 tid)
{
	const struct running *running = running_here();

	return running->in_handler || running->softirq_task == tid + 1;
}

static __always_inline enum cw_reason reason_for(const struct activity *activity,
						 struct task_struct *task)
{
	if (activity->is_served)
		return CW_REASON_FAIR_SERVER;
	return (task->flags & PF_NO_SETAFFINITY) && task->nr_cpus_allowed == 1 ? CW_REASON_PER_CPU
									       : CW_REASON_NONE;
}

/* Blames the intruder's time since `from` on the intruder, or on whoever queued its work item. */
static __always_inline void blame_intruder(struct activity *activity, struct task_struct *task,
					   struct harm *harm, __u64 from, __u64 now)
{
	struct stint *stint = &activity->stints[activity->last_stint % STINTS];
	bool is_working = activity->worker_tid == (__u32)task->pid;
	struct author author = activity->work.author;

	from = later(from, activity->blamed_until_ns);
	if (from >= now)
		return;
	activity->blamed_until_ns = now;
	if (!is_working)
		name_author(&author, task);
	harm->lost_ns = now - from;
	harm->reason = reason_for(activity, task);
	cw_blame(harm, &author, is_working ? &activity->work.stack : 0);

	/*
	 * Extend the last stint if this continues it. An intruder that is never switched out is
	 * counted every second, and would otherwise overwrite all the other stints.
	 */
	if (stint->until_ns == from && stint->author.function == author.function &&
	    stint->author.cgroup_key == author.cgroup_key &&
	    stint->author.command_words[0] == author.command_words[0]) {
		stint->until_ns = now;
		return;
	}
	stint = &activity->stints[++activity->last_stint % STINTS];
	*stint = (struct stint){ author, from, now, harm->loss, harm->reason };
}
