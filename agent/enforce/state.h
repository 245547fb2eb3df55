/*
 * What the files of the enforcer share. Only the real-time thread touches it. Each file calls only
 * those after it: enforcer, order, events, violation, escape, stray, queue, release, reconcile, the
 * rows (quota, mems, partition, cpuset, threads), thread_events, thread, seating, container,
 * thread_table, slow_write, subgroup, original, ancestor, watch, pace, incident, meter, worker,
 * loop.
 */
#pragma once

#include <event2/event.h>
#include <string.h>

#include "base/clock.h"
#include "base/retry.h"
#include "cgroup/cgroup.h"
#include "cgroup/property.h"
#include "cgroup/write_watch.h"
#include "enforce/enforcer.h"

/* A cgroup above some containers. It lives as long as one of them does. */
struct cw_ancestor {
	struct cw_enforcer *enforcer;
	struct cw_ancestor *parent;
	unsigned int users;
	uint64_t id;
	int dir_fd;
	bool in_pod_tree; /* only then may we widen its cpuset */
	struct cw_watched_file files[CW_FILE_COUNT];
	struct cw_rate rate;
	bool is_muted; /* its files were written too often, and are not watched for now */
	char path[];
};

/* The state that tells our own writes to a cpuset from those of the cgroup's manager. */
struct cw_original {
	bool is_noted;
	bool was_written;      /* by another process, since the last read */
	struct cw_cpuset last; /* what we last read or wrote there */
	uint64_t own_batch;    /* the write watch's batch that contains our last write */
};

/* A container's CW_SUBGROUP. Its files are closed while there is none. */
struct cw_subgroup {
	bool was_seen;
	struct cw_original original;
};

/* A container's partition. Its files are closed while it is to have none. */
struct cw_own_partition {
	enum cw_partition_state state;
	enum cw_partition kind; /* this and `cpus` are the partition as last verified */
	struct cw_cpuset cpus;
};

/* A container's memory nodes. cpuset.mems is closed while we do not manage it. */
struct cw_own_mems {
	enum cw_mems_state state;
	uint64_t wanted; /* at the last look */
	bool is_failing;
};

struct cw_kernel_cpus {
	struct cw_cpuset written;  /* empty without the controller */
	struct cw_cpuset subgroup; /* the subgroup's cpuset.cpus, or `written` without a subgroup */
	struct cw_cpuset effective;
	bool was_reset; /* the controller has been taken away since the last look */
};

static inline struct cw_kernel_cpus cw_kernel_cpus_of(const struct cw_cpuset *cpus)
{
	return (struct cw_kernel_cpus){ *cpus, *cpus, *cpus, .was_reset = false };
}

static inline bool cw_kernel_cpus_equal(const struct cw_kernel_cpus *a,
					const struct cw_kernel_cpus *b)
{
	return cw_cpuset_equal(&a->written, &b->written) &&
	       cw_cpuset_equal(&a->subgroup, &b->subgroup) &&
	       cw_cpuset_equal(&a->effective, &b->effective);
}

/* What is known of a property's value in the kernel, which decides what a difference means. */
enum cw_drift_state {
	CW_DRIFT_PENDING,   /* the wanted value is new, so a difference is our own change */
	CW_DRIFT_POSTPONED, /* the same, but we may not write the value now */
	CW_DRIFT_STARTING,  /* verified, but the manager may still write an older value */
	CW_DRIFT_VERIFIED,  /* the kernel had the wanted value, so a difference is drift */
	CW_DRIFT_DRIFTED,   /* drift was counted, and the mode kept us from repairing it */
	CW_DRIFT_REPAIRING, /* drift has been counted, and its repair failed */
};

/* Identifies the writer behind a drift: whoever wrote this file after the mark `since`. */
struct cw_cause_of_drift {
	uint64_t file_key; /* 0 if no watched file explains the drift */
	struct cw_write_mark since;
};

/* A container has one of these for each property. */
struct cw_drift {
	enum cw_drift_state state;
	struct cw_slow_write *slow; /* a slow write whose result has not been taken yet, or NULL */
	bool is_shared; /* the cause of the next drift was already counted for another container */
	struct cw_write_mark looked; /* only writes after this mark can explain a new difference */

	/* The last drift. */
	struct cw_cause_of_drift cause;
	struct cw_cpuset found;
	uint64_t noticed_ns;
	uint64_t repaired_ns;
	bool is_uncounted;             /* the same cause was counted for another container */
	unsigned int kinds_counted;    /* a bit for each kind of wrong-CPU violation counted */
	unsigned int kinds_unrepaired; /* those kinds whose repair is not counted yet */
};

static inline bool cw_drift_is_verified(const struct cw_drift *drift)
{
	return drift->state == CW_DRIFT_VERIFIED || drift->state == CW_DRIFT_STARTING;
}

/* Whether drift has been counted and is still there. */
static inline bool cw_drift_is_known(const struct cw_drift *drift)
{
	return drift->state == CW_DRIFT_DRIFTED || drift->state == CW_DRIFT_REPAIRING;
}

TAILQ_HEAD(cw_container_list, cw_container);

struct cw_container {
	struct cw_enforcer *enforcer;
	TAILQ_ENTRY(cw_container) link;
	uint64_t id;
	struct cw_ancestor *parent;
	int dir_fd;
	int effective_fd;
	int procs_fd; /* of an owner's cgroup.procs, or -1 */
	struct cw_watched_file files[CW_FILE_COUNT];
	struct cw_drift drift[CW_PROPERTY_COUNT];
	struct cw_original original;
	struct cw_subgroup subgroup;
	struct cw_own_partition partition;
	struct cw_own_mems mems;
	struct cw_thread_table *threads; /* NULL unless they are followed */
	char *thread_rules;              /* the target's, or NULL */
	bool thread_note_is_right, has_had_thread_rules;

	struct cw_target target;
	const struct cw_target *next_target; /* only while a change is applied */
	struct cw_cpuset wanted;             /* the target's CPUs, given the current pools */
	uint64_t wanted_since_ns;
	struct cw_cpuset allowed; /* what BPF checks; wider than `wanted` during a change */
	bool allows_too_much;     /* `allowed` is to be narrowed at the end of this change */
	bool may_leave;           /* as last told to BPF: whether the tasks may leave */

	/*
	 * While a write is postponed: checksums of the cpuset as it was left, and of the online
	 * CPUs.
	 */
	uint32_t left;
	uint32_t left_online; /* 0 if `left` is not known */

	TAILQ_ENTRY(cw_container) queue_link;
	struct cw_container_list *queue;
	/*
	 * A change waits for this container's slow write, and nothing else may reconcile it
	 * meanwhile.
	 */
	bool is_awaited;
	int result; /* of the last reconcile: 0 or -errno */

	/* Things that are done once. */
	bool quota_restored;
	bool request_reported;
	bool needs_scan;

	pid_t rival; /* the process behind the last unchecked write, if it has written many times */

	/* A v1 cpuset became empty, so the kernel moved its tasks to an ancestor. */
	bool was_emptied;
	bool has_had_records; /* BPF has kept records of the container's tasks */
	bool has_had_escape;
	uint64_t escapes_unrepaired;
	bool return_is_failing;

	struct cw_rate rate;
	uint64_t conflicts;

	char *identity; /* packed */
	char cgroup[];
};

#define CW_NAME_OF(container) CW_FULL_NAME(CW_UNPACKED((container)->identity))

/* What BPF was last told about a CPU. */
struct cw_cpu_state {
	enum cw_pool pool;
	uint64_t owner_id;
	bool spreads;
	int peer;
};

/* A thread whose own affinity is wrong, and that was counted but not repaired. */
struct cw_stray {
	pid_t tid;
	enum cw_kind kind;
	uint64_t seen_ns;
};

#define CW_MAX_STRAYS 1024

struct cw_enforcer {
	struct cw_enforcer_config config;
	struct cw_loop *loop;
	struct cw_worker *workers[CW_PROPERTY_COUNT]; /* for the rows that have slow writes */
	enum cw_mode mode;
	struct cw_pools pools; /* empty until the first change */
	struct cw_file_stamp stamp;
	struct cw_write_watch watch;
	struct cw_counters counters;

	struct cw_container_list containers;
	size_t container_count;
	struct cw_index containers_by_id;
	struct cw_index ancestors_by_id;
	struct cw_cpu_state *cpus; /* CW_MAX_CPUS of them */

	/* queue.c */
	struct cw_container_list dirty;
	struct cw_container_list deferred;
	struct event *dirty_timer;
	struct cw_retry retry; /* for all that are deferred */
	bool scan_wanted;
	struct cw_retry scan;
	uint64_t scan_due_ns;

	/* release.c */
	bool release_is_owed; /* the partitions may hold more CPUs than the targets ask for */
	bool is_releasing;
	struct cw_retry release;

	/* partition.c */
	bool has_had_partitions;
	struct cw_cpuset contested; /* CPUs that two containers of one pod own */

	/* thread_table.c, thread.c */
	size_t thread_count;
	struct cw_cores *cores;

	/* stray.c */
	struct cw_stray strays[CW_MAX_STRAYS];
	size_t stray_count;

	/* incident.c */
	struct cw_incident held;
	struct cw_cause_of_drift held_cause;
	bool is_holding;
	struct event *hold_timer;

	/* events.c */
	uint64_t write_batches; /* how many have been taken from the write watch */
	uint64_t thread_events_lost;
	struct event *violation_event;
	struct event *thread_event;
	struct event *watch_event;
	struct event *due_timer;
	struct event *sweep_timer;
	struct event *unmute_timer;
};

static inline bool cw_enforcer_may_write(const struct cw_enforcer *enforcer)
{
	return enforcer->mode == CW_MODE_ENFORCING;
}

/* The worker that a change waits for. It rewrites nested cpusets, and releases partitions. */
static inline struct cw_worker *cw_enforcer_mover(const struct cw_enforcer *enforcer)
{
	return enforcer->workers[CW_PROPERTY_CPUSET];
}

/* Schedules the handling of writes that the watch has already read from fanotify. */
static inline void cw_enforcer_take_due_writes_soon(const struct cw_enforcer *enforcer)
{
	if (cw_write_watch_has_due(&enforcer->watch))
		(void)event_add(enforcer->due_timer, CW_TIMEVAL(0));
}

static inline bool cw_enforcer_is_stale(const struct cw_enforcer *enforcer,
					const struct cw_cpuset *missing)
{
	return enforcer->config.is_stale(enforcer->config.context, &enforcer->stamp, missing);
}

static inline struct cw_container *cw_container_find(const struct cw_enforcer *enforcer,
						     uint64_t id)
{
	return cw_index_find(&enforcer->containers_by_id, id, struct cw_container, id);
}

/* These four are about the container's cpuset property. */
static inline bool cw_container_is_moving(const struct cw_container *container)
{
	return container->drift[CW_PROPERTY_CPUSET].slow;
}

static inline enum cw_drift_state cw_container_state(const struct cw_container *container)
{
	return container->drift[CW_PROPERTY_CPUSET].state;
}

static inline bool cw_container_is_verified(const struct cw_container *container)
{
	return cw_drift_is_verified(&container->drift[CW_PROPERTY_CPUSET]);
}

static inline bool cw_container_has_drifted(const struct cw_container *container)
{
	return cw_drift_is_known(&container->drift[CW_PROPERTY_CPUSET]);
}

/* The target that the change in progress is about to apply, or else the current target. */
static inline const struct cw_target *
cw_container_newest_target(const struct cw_container *container)
{
	return container->next_target ?: &container->target;
}

/* As cw_fail(), for an operation on one of a cgroup's files. */
static inline int cw_fail_on_file(struct cw_error *error, int code, const char *operation,
				  const char *cgroup, const char *file)
{
	return cw_fail(error, code, "cannot %s %s of cgroup %.500s: %s", operation, file, cgroup,
		       strerror(-code));
}
