/* The BPF programs and their maps. The programs stop with the agent; the pinned maps stay. */
#pragma once

#include "base/cpuset.h"
#include "cgroup/hierarchy.h"
#include "cpuwarden/abi.h"
#include "kernel/meters.h"
#include "kernel/probes.h"
#include "model/mode.h"

struct cw_bpf;

/* Loads the programs, taking over the task records under `pin_dir`. Changes nothing yet. */
int cw_bpf_load(const struct cw_hierarchy *hierarchy, const char *pin_dir, struct cw_bpf **bpf,
		struct cw_error *error);
/*
 * Attaches the programs, those for cgroup events only if asked, and pins the maps in place of those
 * of any layout.
 */
int cw_bpf_start(struct cw_bpf *bpf, const struct cw_cpuset *reserved, bool with_cgroup_events,
		 struct cw_error *error);
void cw_bpf_free(struct cw_bpf **bpf);

void cw_bpf_set_reserved(struct cw_bpf *bpf, const struct cw_cpuset *reserved);
/* Sets the minimum length of the samples that BPF sends. */
void cw_bpf_set_stall_threshold(struct cw_bpf *bpf, uint64_t ns);

/* Says where a container's threads may run. `path` is its cgroup. */
int cw_bpf_allow(struct cw_bpf *bpf, uint64_t id, const char *path, const char *name,
		 const struct cw_cpuset *cpus);
void cw_bpf_forget(struct cw_bpf *bpf, uint64_t id);
void cw_bpf_set_cpu(struct cw_bpf *bpf, int cpu, const struct cw_cpu_entry *entry);

/* Says which of a container's threads are to be announced. */
int cw_bpf_follow(struct cw_bpf *bpf, uint64_t id, enum cw_following following);

/*
 * BPF deletes a thread's entry when the thread exits, so an entry proves that the tid is not
 * reused.
 */
int cw_bpf_note_thread(struct cw_bpf *bpf, pid_t tid, const struct cw_thread_entry *entry);
bool cw_bpf_knows_thread(struct cw_bpf *bpf, pid_t tid, uint64_t container_id);
void cw_bpf_forget_thread(struct cw_bpf *bpf, pid_t tid);
uint64_t cw_bpf_thread_events_lost(const struct cw_bpf *bpf);

/* Sets the next CPU in the ring over which an owner's threads are spread. -1 takes `cpu` out. */
void cw_bpf_set_peer(struct cw_bpf *bpf, int cpu, int peer);

/* Lets a thread be reported again at once. */
void cw_bpf_acknowledge(struct cw_bpf *bpf, pid_t tid);

/* A task that is allowed to leave is reported once, and its children are not reported. */
void cw_bpf_set_on_escape(struct cw_bpf *bpf, enum cw_on_escape on_escape);
int cw_bpf_let_leave(struct cw_bpf *bpf, uint64_t id, bool may_leave);

/* The record of the process behind `pidfd`, wherever that is now. { 0 } if it has none. */
struct cw_task_entry cw_bpf_record_of(struct cw_bpf *bpf, int pidfd);

/* A number that changes whenever a task is seen to leave a container. */
uint64_t cw_bpf_departures(const struct cw_bpf *bpf);
/* Whether the programs have seen something since the last call that only a scan can report. */
bool cw_bpf_wants_scan(struct cw_bpf *bpf);

/*
 * Starts a census of a container's tasks. However they are then listed, an empty list proves
 * nothing if a task was born or moved there meanwhile. Only for the main thread.
 */
void cw_bpf_census_begin(struct cw_bpf *bpf, uint64_t id);
bool cw_bpf_census_is_disturbed(const struct cw_bpf *bpf);
/*
 * Lists the threads in the census's container, and those that are to be moved back to it. With the
 * id 0 it lists the threads that have left any container. Slow. Returns the count, or -errno. The
 * caller frees `members`.
 */
int cw_bpf_census_list(struct cw_bpf *bpf, struct cw_member **members);

const struct cw_meters *cw_bpf_meters(const struct cw_bpf *bpf);

/* NULL until the programs are attached. */
struct cw_probes *cw_bpf_probes(const struct cw_bpf *bpf);

/* For kernel/sources.h. */
struct bpf_object *cw_bpf_object(const struct cw_bpf *bpf);
uint64_t cw_bpf_sources_dropped(const struct cw_bpf *bpf);

/* Finds the last exited process that had `pid`, unless a later exit has taken its slot. */
bool cw_bpf_find_exit(struct cw_bpf *bpf, pid_t pid, struct cw_exit_entry *entry);

/*
 * Checks every task on the machine, which is slow. The findings arrive in the rings. The scan also
 * drops the task records of containers that are no longer tracked, or never were.
 */
int cw_bpf_scan_tasks(struct cw_bpf *bpf);

int cw_bpf_read_counters(struct cw_bpf *bpf, struct cw_bpf_counters *total);

/* Each ring has one reader. A read takes a bounded batch, so that a flood cannot hold a loop. */
enum cw_ring {
	CW_RING_VIOLATIONS,    /* of struct cw_violation */
	CW_RING_THREADS,       /* of struct cw_thread_event */
	CW_RING_CGROUP_EVENTS, /* of struct cw_cgroup_event */
	CW_RING_SAMPLES,       /* of struct cw_sample; it never wakes its reader */
	CW_RING_COUNT,
};

typedef void cw_ring_handler(const void *record, void *context);

int cw_bpf_ring_fd(struct cw_bpf *bpf, enum cw_ring ring);
/* Returns whether there may be more. */
bool cw_bpf_ring_read(struct cw_bpf *bpf, enum cw_ring ring, cw_ring_handler *handler,
		      void *context);
