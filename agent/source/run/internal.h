/* What the files of the run source share. */
#pragma once

#include "base/index.h"
#include "source/run/run.h"

struct cw_workload {
	struct cw_run *run;
	TAILQ_ENTRY(cw_workload) link;
	struct cw_container_info info;
	int64_t memory;
	pid_t pid; /* of the command; with `info.created`, its start time, it is unique */
	uint64_t cgroup_id;
	int pidfd; /* of the command, and after it of any process that it left behind */
	struct event *exit_event;
};

struct cw_run {
	struct cw_run_config config;
	struct event_base *base;
	char top[CW_CGROUP_PATH_SIZE];
	int top_fd; /* holds the lock on the tree; -1 until the tree exists */
	TAILQ_HEAD(, cw_workload) workloads;
	bool prepared;
	struct event *tidy_timer;
	uint64_t tidy_delay_ns;
};

/* run_tree.c */
/* Takes the tree for this agent. Returns -ENOENT if there is none and `make` is not set. */
int cw_run_tree_open(struct cw_run *run, bool make, struct cw_error *error);
/* Makes the tree and the QoS cgroups, once. */
int cw_run_tree_prepare(struct cw_run *run, struct cw_error *error);
/* Names the workload's cgroup and makes it. */
int cw_run_tree_add(struct cw_workload *workload, struct cw_error *error);
/* Sets shares and quota from the requests, for the workload and the cgroups above it. */
int cw_run_tree_set_limits(const struct cw_workload *workload, struct cw_error *error);
/* For a workload that is off the list already. Returns -EBUSY if something had to stay. */
int cw_run_tree_remove(const struct cw_workload *workload);
/* Removes every cgroup that no workload needs. Returns -EBUSY likewise. */
int cw_run_tree_tidy(struct cw_run *run);
/* Another workload of the same pod, or NULL. */
struct cw_workload *cw_run_pod_mate(const struct cw_workload *workload);

/* run_record.c */
int cw_run_record_write(const struct cw_workload *workload);
/* Returns -ENODATA if the cgroup is no workload's. */
int cw_run_record_read(int dir_fd, struct cw_workload *workload);
