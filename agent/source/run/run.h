/* The containers of `cpuwarden run`, and the cgroup tree that the agent owns for them. */
#pragma once

#include <event2/event.h>

#include "cgroup/trees.h"
#include "cgroup/unit.h"
#include "kernel/bpf.h"
#include "model/request.h"

#define CW_RUN_MAX_MILLI (CW_MAX_CPUS * 1000)
/* How many words of the command line a request carries. */
#define CW_RUN_MAX_WORDS 16

struct cw_run;

/* What is pointed to must outlive the source. */
struct cw_run_config {
	const struct cw_hierarchy *hierarchy;
	struct cw_bpf *bpf;
	struct cw_sink sink;
	const struct cw_trees *trees;
	bool cgroups_per_qos;
	bool is_static; /* the policy is static */
	bool make_tree; /* at once; else for the first workload */
	int allocatable_cpus;
	uint64_t period_ns;
	bool (*may_write)(void *context); /* while this is false, ended workloads' cgroups stay */
	void *context;
};

struct cw_run_request {
	const char *pod;
	const char *name;
	enum cw_qos qos;
	struct cw_demand demand;
	int64_t memory; /* 0 for no limit */
	bool in_real_time;
	pid_t pid;
	struct cw_unit_cpus own; /* what its command line and its memory policy ask for */
	json_t *warnings;        /* a list to add to, or NULL */
};

/* Locks the tree, if there is one, against other agents. Changes nothing. */
int cw_run_new(struct event_base *base, const struct cw_run_config *config, struct cw_run **run,
	       struct cw_error *error);
void cw_run_free(struct cw_run **run);

/* Emits what an earlier agent left running, and removes the cgroups of what has ended. */
int cw_run_adopt(struct cw_run *run, struct cw_error *error);

/* Schedules a check for workloads that have ended or are unfinished. One also runs each period. */
void cw_run_check_soon(struct cw_run *run);

/* Makes the calling process a container. A failure leaves nothing behind. */
int cw_run_start(struct cw_run *run, const struct cw_run_request *request,
		 struct cw_answer *answer);

/* `name` is NAME or POD/NAME. A failure leaves all as it was. */
int cw_run_resize(struct cw_run *run, const char *name, int64_t cpu_milli,
		  struct cw_answer *answer);
