/*
 * Makes the kernel hold the targets that it is given, and keeps it so, on a real-time thread of its
 * own. It knows nothing of why a target is what it is.
 *
 * These calls are the main thread's. Each crosses to the other thread, and waits for it.
 */
#pragma once

#include "kernel/bpf.h"
#include "model/counters.h"
#include "model/mode.h"
#include "model/target.h"

struct cw_enforcer;

/* What is pointed to must outlive the enforcer. */
struct cw_enforcer_config {
	const struct cw_hierarchy *hierarchy;
	const char *agent; /* as cgroup/partition.h has it */
	struct cw_bpf *bpf;
	uint64_t period_ns;
	enum cw_mode mode;
	enum cw_on_escape on_escape;
	bool watch_writes;
	bool run_meters;

	/*
	 * Whether news is on its way that may explain a difference, which is then left for later.
	 * `stamp` is the last change's; `missing` has CPUs that the kernel withholds from a
	 * container. It is called on the real-time thread.
	 */
	bool (*is_stale)(void *context, const struct cw_file_stamp *stamp,
			 const struct cw_cpuset *missing);
	void *context;

	/* Non-blocking pipes, as it never waits for their reader. */
	int log_fd;
	int incident_fd; /* for struct cw_incident */
	int rewrite_fd;  /* for the id of each container whose files had to be put right; or -1 */
	int scan_fd;     /* for a byte that asks for cw_enforcer_scan() */
	_Atomic uint64_t *incidents_dropped;
	/* Until this time, systemd may write what we told it before our last change; or NULL. */
	const _Atomic uint64_t *stale_writes_until_ns;
};

/* A cgroup to take charge of. */
struct cw_tracking {
	const struct cw_identity *identity;
	const char *cgroup;
	size_t tree_length; /* the ancestors within this much of `cgroup` may be widened */
	bool has_tasks;

	uint64_t cgroup_id;           /* is filled in */
	struct cw_cpuset *found_cpus; /* gets its cpuset, unless it is NULL */
};

/* It does nothing but track until its first change. */
int cw_enforcer_new(const struct cw_enforcer_config *config, struct cw_enforcer **enforcer,
		    struct cw_error *error);
/* Leaves the cgroups and the maps as they are. */
void cw_enforcer_free(struct cw_enforcer **enforcer);

/* A new container's target asks for nothing. For a known one this only updates the names. */
int cw_enforcer_track(struct cw_enforcer *enforcer, struct cw_tracking *tracking,
		      struct cw_error *error);
void cw_enforcer_untrack(struct cw_enforcer *enforcer, uint64_t cgroup_id);

/*
 * Takes on the whole change, and writes it in the safe order. What fails is tried again and again,
 * but only a failure of the change's own conditions is returned.
 */
int cw_enforcer_apply(struct cw_enforcer *enforcer, const struct cw_change *change,
		      struct cw_error *error);
/* Has BPF check every task on the machine, which is slow, and the loop answer what it finds. */
int cw_enforcer_scan(struct cw_enforcer *enforcer);

void cw_enforcer_start_meters(struct cw_enforcer *enforcer);

void cw_enforcer_set_mode(struct cw_enforcer *enforcer, enum cw_mode mode);

/* Fills in each status from its `cgroup_id`, and `counters` unless that is NULL. */
void cw_enforcer_read(struct cw_enforcer *enforcer, struct cw_container_status *statuses,
		      size_t count, struct cw_counters *counters);

/* The CPUs that are owned, and that no partition of ours holds. */
struct cw_cpuset cw_enforcer_unpartitioned(struct cw_enforcer *enforcer);

/* Has it look again at the partitions that should hold any of those CPUs. */
void cw_enforcer_doubt_partitions(struct cw_enforcer *enforcer, struct cw_cpuset cpus);
