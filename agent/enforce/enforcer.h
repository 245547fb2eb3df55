/*
 * Applies the targets that it is given and repairs any drift from them, on a real-time thread of
 * its own. It knows nothing of how a target was decided.
 *
 * These functions are for the main thread. Each runs on the real-time thread, and waits for it.
 */
#pragma once

#include "kernel/bpf.h"
#include "model/counters.h"
#include "model/mode.h"
#include "model/target.h"

struct cw_enforcer;

/* Everything that these members point to must outlive the enforcer. */
struct cw_enforcer_config {
	const struct cw_hierarchy *hierarchy;
	const char *agent; /* identifies this agent in the notes of cgroup/partition.h */
	struct cw_bpf *bpf;
	uint64_t period_ns;
	enum cw_mode mode;
	enum cw_on_escape on_escape;
	bool watch_writes;
	bool run_meters;

	/*
	 * Whether a pending update, such as CPU hotplug, may explain a difference, whose repair is
	 * then put off. `stamp` is that of the last change, and `missing` has the CPUs that the
	 * kernel withholds from the container. Called on the real-time thread.
	 */
	bool (*is_stale)(void *context, const struct cw_file_stamp *stamp,
			 const struct cw_cpuset *missing);
	void *context;

	/* Non-blocking pipes, because the real-time thread never waits for a reader. */
	int log_fd;
	int incident_fd; /* for struct cw_incident */
	int rewrite_fd;  /* for the id of each container whose files had to be put right; or -1 */
	int scan_fd;     /* for a byte that asks for cw_enforcer_scan() */
	_Atomic uint64_t *incidents_dropped;
	/*
	 * Until this time, systemd may write back values from before our last change. May be NULL.
	 */
	const _Atomic uint64_t *stale_writes_until_ns;
};

/* A cgroup to take charge of. */
struct cw_tracking {
	const struct cw_identity *identity;
	const char *cgroup;
	size_t tree_length; /* ancestors whose path has at least this length may be widened */
	bool has_tasks;

	uint64_t cgroup_id;           /* output */
	struct cw_cpuset *found_cpus; /* output: the cgroup's cpuset.cpus; may be NULL */
};

/* Until the first cw_enforcer_apply(), the enforcer only tracks containers. */
int cw_enforcer_new(const struct cw_enforcer_config *config, struct cw_enforcer **enforcer,
		    struct cw_error *error);
/* Leaves the cgroups and the maps as they are. */
void cw_enforcer_free(struct cw_enforcer **enforcer);

/*
 * A new container starts with an empty target. For a known container this only updates the names.
 */
int cw_enforcer_track(struct cw_enforcer *enforcer, struct cw_tracking *tracking,
		      struct cw_error *error);
void cw_enforcer_untrack(struct cw_enforcer *enforcer, uint64_t cgroup_id);

/*
 * Applies the whole change in the safe order, and keeps retrying any write that fails. Returns an
 * error only if the change's subject cannot be placed, or its claimed CPUs cannot be handed over.
 */
int cw_enforcer_apply(struct cw_enforcer *enforcer, const struct cw_change *change,
		      struct cw_error *error);
/* Has BPF check every task on the machine, which is slow. The loop handles what BPF finds. */
int cw_enforcer_scan(struct cw_enforcer *enforcer);

void cw_enforcer_start_meters(struct cw_enforcer *enforcer);

void cw_enforcer_set_mode(struct cw_enforcer *enforcer, enum cw_mode mode);

/* Fills in each status from its `cgroup_id`, and `counters` unless that is NULL. */
void cw_enforcer_read(struct cw_enforcer *enforcer, struct cw_container_status *statuses,
		      size_t count, struct cw_counters *counters);

/* The CPUs that are owned, and that no partition of ours holds. */
struct cw_cpuset cw_enforcer_unpartitioned(struct cw_enforcer *enforcer);

/* Queues a new check of the partitions that should hold any of `cpus`. */
void cw_enforcer_doubt_partitions(struct cw_enforcer *enforcer, struct cw_cpuset cpus);
