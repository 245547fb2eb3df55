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
/* From what length on a sample is sent. */
void cw_bpf_set_stall_threshold(struct cw_bpf *bpf, uint64_t ns);

/* Says where a container's threads may run. `path` is its cgroup. */
int cw_bpf_allow(struct cw_bpf *bpf, uint64_t id, const char *path, const char *name,
		 const struct cw_cpuset *cpus);
void cw_bpf_forget(struct cw_bpf *bpf, uint64_t id);
void cw_bpf_set_cpu(struct cw_bpf *bpf, int cpu, const struct cw_cpu_entry *entry);

/* Says which of a container's threads are to be announced. */
int cw_bpf_follow(struct cw_bpf *bpf, uint64_t id, enum cw_following following);

/* An entry goes with its thread, so one that is there proves that the id has not been reused. */
int cw_bpf_note_thread(struct cw_bpf *bpf, pid_t tid, const struct cw_thread_entry *entry);
bool cw_bpf_knows_thread(struct cw_bpf *bpf, pid_t tid, uint64_t container_id);
void cw_bpf_forget_thread(struct cw_bpf *bpf, pid_t tid);
uint64_t cw_bpf_thread_events_lost(const struct cw_bpf *bpf);

/* Threads are spread round a ring of CPUs, in which `peer` is the next. -1 takes the CPU out. */
void cw_bpf_set_peer(struct cw_bpf *bpf, int cpu, int peer);

/* Lets a thread be reported again at once. */
void cw_bpf_acknowledge(struct cw_bpf *bpf, pid_t tid);

/* A task that may leave is reported once, and its children not at all. */
void cw_bpf_set_on_escape(struct cw_bpf *bpf, enum cw_on_escape on_escape);
int cw_bpf_let_leave(struct cw_bpf *bpf, uint64_t id, bool may_leave);

/* The record of the process behind `pidfd`, wherever that is now. { 0 } if it has none. */
struct cw_task_entry cw_bpf_record_of(struct cw_bpf *bpf, int pidfd);

/* A number that changes whenever a task is seen to leave a container. */
uint64_t cw_bpf_departures(const struct cw_bpf *bpf);
/* Whether the programs have seen something since the last call that only a scan can report. */
bool cw_bpf_wants_scan(struct cw_bpf *bpf);

/*
 * Starts to count a container's tasks. Whatever way they are then listed, finding none proves
 * nothing if one was born or has moved there meanwhile. Only the main thread may count.
 */
void cw_bpf_census_begin(struct cw_bpf *bpf, uint64_t id);
bool cw_bpf_census_is_disturbed(const struct cw_bpf *bpf);
/*
 * Lists the threads in that container, and those that are to be moved back to it. For the id 0 it
 * lists every container's that have left. Slow. Returns how many, or -errno; the caller frees them.
 */
int cw_bpf_census_list(struct cw_bpf *bpf, struct cw_member **members);

const struct cw_meters *cw_bpf_meters(const struct cw_bpf *bpf);

/* NULL until the programs are attached. */
struct cw_probes *cw_bpf_probes(const struct cw_bpf *bpf);

/* For kernel/sources.h. */
struct bpf_object *cw_bpf_object(const struct cw_bpf *bpf);
uint64_t cw_bpf_sources_dropped(const struct cw_bpf *bpf);

/* Finds the last process with that pid to have exited, unless too many have since. */
bool cw_bpf_find_exit(struct cw_bpf *bpf, pid_t pid, struct cw_exit_entry *entry);

/*
 * Checks every task on the machine; what it finds arrives as sightings. It drops the records of
 * containers that were forgotten, or never allowed anything. Slow.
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
