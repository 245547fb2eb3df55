/*
 * Each task carries a record of the container that it belongs to. The kernel forgets where a task
 * came from, so only the record can reveal an escape whose event was lost, or that happened while
 * no agent ran.
 *
 * When a whole process moves, the tracepoint names only its leader. The other threads' records are
 * updated when they are next read.
 *
 * A record lasts as long as its container is tracked. The next scan then drops the record, so that
 * it has no effect if the same cgroup is tracked again later.
 */
#pragma once

#include "shared.bpf.h"

/* What this agent has seen of a task's moves. Most tasks have none. */
struct task_moves {
	/* When the task's record was last known to be right; 0 means at its birth. */
	__u64 enrolled_ns;
	__u64 returned_ns; /* when the agent last moved it back */
	__u64 missed_ns;   /* when a scan first found the task outside its container */
	bool left_alone;

	/* Only in a leader: the whole process's last move into or within a container. */
	__u64 whole_ns;
	__u64 container_id;
	__u64 home_id;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct task_moves);
} moves SEC(".maps");

/* The containers whose tasks may leave, by id. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, CW_MAX_CONTAINERS);
	__type(key, __u64);
	__type(value, __u8);
} lenient SEC(".maps");

/* Pod containers that a task has entered, and that the agent may not be tracking yet. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries,
	       CW_MAX_CONTAINERS / 2); /* about as many as `cgroup_events` can announce */
	__type(key, __u64);
	__type(value, __u8);
} awaited SEC(".maps");

/* Set during a scan. The agent scans only once every container that it knows is in `cgroups`. */
bool is_scanning;

bool all_may_leave;
bool init_may_move;

/* How often a task has left any container. */
__u64 departures;
/*
 * The container whose tasks the agent is listing, and whether a task has since been born in it or
 * moved into it.
 */
__u64 census_id;
bool census_disturbed;

static __always_inline struct task_moves *moves_of(struct task_struct *task)
{
	return bpf_task_storage_get(&moves, task, 0, 0);
}

static __always_inline struct task_moves *make_moves(struct task_struct *task)
{
	return bpf_task_storage_get(&moves, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline bool is_leader(struct task_struct *task)
{
	return task->pid == task->tgid;
}

static __always_inline bool is_tracked(const struct cw_task_entry *record)
{
	return record && bpf_map_lookup_elem(&cgroups, &record->container_id);
}

/* Whether the record's container is neither tracked nor awaited. Reliable only during a scan. */
static __always_inline bool is_void(const struct cw_task_entry *record)
{
	return record && !is_tracked(record) &&
	       !bpf_map_lookup_elem(&awaited, &record->container_id);
}

static __always_inline bool may_leave(const struct cw_task_entry *record)
{
	return all_may_leave || (init_may_move && record->mover_pid == 1) ||
	       bpf_map_lookup_elem(&lenient, &record->container_id);
}

static __always_inline struct cw_task_entry *write_record(struct task_struct *task,
							  struct cw_task_entry content)
{
	struct cw_task_entry *record =
		bpf_task_storage_get(&tasks, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (content.container_id == census_id)
		census_disturbed = true;
	if (record)
		*record = content;
	else
		COUNT(task_records_failed);
	return record;
}

static __always_inline void enrol(struct task_struct *task, __u64 container_id, __u64 home_id)
{
	write_record(task,
		     (struct cw_task_entry){ .container_id = container_id, .home_id = home_id });
}

static __always_inline struct task_moves *note_enrolled(struct task_struct *task, __u64 time_ns)
{
	struct task_moves *own = make_moves(task);

	if (own) {
		own->enrolled_ns = time_ns;
		own->left_alone = false;
	}
	return own;
}

static __always_inline __u64 enrolled_at(struct task_struct *task)
{
	struct task_moves *own = moves_of(task);
	__u64 born_ns = task->start_time;

	return own && own->enrolled_ns ? own->enrolled_ns : born_ns;
}

static __always_inline bool has_left_alone(struct task_struct *task)
{
	struct task_moves *own = moves_of(task);

	return own && own->left_alone;
}

/*
 * Whether the thread's moves are covered by its leader's. An exited leader stays in the old cgroup
 * when its process moves, but still represents the process.
 */
static __always_inline bool goes_with_leader(struct task_struct *task)
{
	struct task_struct *leader = task->group_leader;

	return !is_leader(task) && !has_left_alone(task) && !has_left_alone(leader) &&
	       ((leader->flags & PF_EXITING) ||
		cgroup_of(leader)->kn->id == cgroup_of(task)->kn->id);
}

/* As record_of(), after the record has caught up with the moves of the whole process. */
static __always_inline struct cw_task_entry *updated_record_of(struct task_struct *task)
{
	struct cw_task_entry *record, *leaders;
	struct task_moves *process;

	if (is_leader(task))
		return record_of(task);
	process = moves_of(task->group_leader);
	if (process && process->whole_ns > enrolled_at(task)) {
		enrol(task, process->container_id, process->home_id);
		note_enrolled(task, process->whole_ns);
	}
	record = record_of(task);
	leaders = record_of(task->group_leader);
	if (record && leaders && leaders->state != CW_TASK_INSIDE && goes_with_leader(task)) {
		record->state = leaders->state;
		record->mover_pid = leaders->mover_pid;
	}
	return record;
}
