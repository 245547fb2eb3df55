/* What the files of the run source share. */
#pragma once

#include "base/index.h"
#include "base/retry.h"
#include "source/run/run.h"

struct cw_run_pod {
	TAILQ_HEAD(, cw_workload) workloads;
	char name[CW_NAME_SIZE];
};

struct cw_workload {
	struct cw_run *run;
	struct cw_run_pod *pod; /* NULL once it is on no list */
	TAILQ_ENTRY(cw_workload) link, pod_link;

	/* What its record holds. */
	char *pod_uid, *pod_name, *name;
	enum cw_qos qos;
	struct cw_demand demand;
	int64_t memory;
	bool binds_memory; /* by a cpuset or a memory policy of its own */
	bool in_pod_cgroup;
	pid_t pid;       /* of the command */
	int64_t started; /* the command's start time, which tells it from a later use of `pid` */

	char *cgroup;
	uint64_t cgroup_id;
	bool is_tracked;
	bool is_resizing; /* its cgroups and the ledger may differ from `demand` */
	bool has_complained;

	/* processes.c */
	pid_t watched;
	int pidfd;
	struct event *exit_event;
	pid_t *others; /* its processes at the last listing, to be watched in turn */
	size_t other_count;
	uint64_t departures; /* BPF's count of departures, from before its tasks could leave */
};

struct cw_run {
	struct cw_run_config config;
	struct event_base *base;
	enum cw_driver driver;
	const char *top;
	int top_fd; /* holds the lock on the tree; -1 until the tree exists */
	bool prepared;
	struct cw_retry tidy, check;
	struct event *period_timer;

	/* list.c */
	TAILQ_HEAD(, cw_workload) workloads;
	void *pod_names, *cgroups; /* for tfind() */
	int64_t burstable_milli;
};

/* record.c */
struct cw_container_info cw_run_describe(const struct cw_workload *workload);
int cw_run_record_write(const struct cw_workload *workload, struct cw_error *error);
/* Returns -ENODATA if the cgroup is no workload's. */
int cw_run_record_read(int dir_fd, struct cw_workload *workload);

static inline int cw_run_emit(const struct cw_workload *workload, enum cw_request_type type,
			      struct cw_answer *answer)
{
	const struct cw_container_info info = cw_run_describe(workload);
	const struct cw_request request = { type, .container = &info };

	return cw_emit(&workload->run->config.sink, &request, answer);
}

/* The workload's full name, lasting to the end of the enclosing block. */
#define CW_RUN_NAME(workload) cw_run_format_name(workload, (char[CW_FULL_NAME_SIZE]){ "" })

static inline const char *cw_run_format_name(const struct cw_workload *workload, char *text)
{
	const struct cw_container_info info = cw_run_describe(workload);

	return cw_identity_format(&info.identity, text);
}

static inline bool cw_run_owns_cpus(const struct cw_workload *workload)
{
	return workload->run->config.is_static && workload->qos == CW_QOS_GUARANTEED &&
	       workload->demand.cpu_milli % 1000 == 0;
}

/* list.c. A workload is added once its cgroup has a name. Returns 0 or -ENOMEM. */
int cw_run_list_add(struct cw_workload *workload);
void cw_run_list_remove(struct cw_workload *workload);
struct cw_run_pod *cw_run_find_pod(const struct cw_run *run, const char *name);
/* Returns the workload's own copy of the path, or NULL if no workload has that cgroup. */
const char *cw_run_find_cgroup(const struct cw_run *run, const char *path);
/* Another workload of the same pod, or NULL. */
struct cw_workload *cw_run_pod_mate(const struct cw_workload *workload);
/* The workload must be on the list. */
void cw_run_set_milli(struct cw_workload *workload, int64_t milli);

/* processes.c. Each calls `on_exit` with the workload when the process that it watches exits. */
int cw_run_watch_process(struct cw_workload *workload, pid_t pid, event_callback_fn on_exit);
/* Watches one of the workload's processes. Returns -ESRCH only if it certainly has none. */
int cw_run_watch_any(struct cw_workload *workload, event_callback_fn on_exit);
void cw_run_unwatch(struct cw_workload *workload);

/* resize.c. Rolls back a resize that a crash or a failure has left half done. */
void cw_run_abandon_resize(struct cw_workload *workload);

/* tree.c */
/* Takes the tree for this agent. Returns -ENOENT if there is none and `make` is not set. */
int cw_run_tree_open(struct cw_run *run, bool make, struct cw_error *error);
/* Makes the tree and the QoS cgroups, once. */
int cw_run_tree_prepare(struct cw_run *run, struct cw_error *error);
int cw_run_tree_name(struct cw_workload *workload, struct cw_error *error);
/* Makes the workload's cgroup. */
int cw_run_tree_add(struct cw_workload *workload, struct cw_error *error);
/* Sets shares and quota from the requests, for the workload and the cgroups above it. */
int cw_run_tree_set_limits(const struct cw_workload *workload, struct cw_error *error);
/* The workload must be off the list. Returns -EBUSY if a cgroup could not be removed. */
int cw_run_tree_remove(const struct cw_workload *workload);
/* Removes every cgroup that no workload needs. Returns -EBUSY likewise. */
int cw_run_tree_tidy(struct cw_run *run);
