/*
 * A change to several workloads that is checked, recorded, applied and undone as a whole. The
 * source says what it wants and how to record that; only the allocator decides to roll back.
 */
#pragma once

#include "model/choice.h"
#include "model/container.h"
#include "model/owner_cpus.h"

enum cw_action {
	/* Kubelet's rules apply to these three, and their refusals are counted and reported. */
	CW_ACTION_ADMIT,
	CW_ACTION_RESUME, /* like ADMIT, but a workload that already has CPUs keeps exactly those */
	CW_ACTION_RESIZE,
	/*
	 * The workload holds CPUs whether or not it runs, until it is released. It keeps as many of
	 * its current CPUs as its request allows, and is served first when it lacks some.
	 */
	CW_ACTION_HOLD,
	CW_ACTION_RELEASE,
};

/* What a workload has. */
struct cw_holding {
	struct cw_owner_cpus cpus;
	struct cw_error shortage; /* why it has fewer CPUs than it asks for; otherwise empty */
};

struct cw_batch_item {
	enum cw_action action;
	const struct cw_container_info *container;
	/* The workload's cgroup exists once the batch is recorded, and is then confined. */
	bool has_cgroup;
	bool has_tasks;

	const struct cw_choices *own_choices; /* known only to the source; may be NULL */
	pid_t caller;                         /* the process that will become the workload, or 0 */
	json_t *warnings; /* a list that collects warnings about the chosen CPUs; may be NULL */

	/* For HOLD. */
	const struct cw_identity *former_name; /* if the workload was renamed; else NULL */
	struct cw_cpuset former_cpus;          /* tried first, as after a reboot */
	bool may_wait;                         /* a shortage does not refuse the batch */

	/* Results: `outcome` is set before the check, and `cgroup_id` by the tracking. */
	struct cw_holding outcome;
	uint64_t cgroup_id;
};

/* The source's part, in the order of the calls. Each may be NULL, and a failure ends the batch. */
struct cw_batch_steps {
	/* Judges the outcomes, and changes nothing. */
	int (*check)(void *context, struct cw_error *error);
	/*
	 * Records the state with the batch applied, before any CPU changes hands. If this step or a
	 * later one fails, it is called once more, to record the state without the batch.
	 */
	int (*record)(void *context, bool with_batch, struct cw_error *error);
	/* Runs once the kernel has taken the change. On failure it must undo its own work. */
	int (*complete)(void *context, struct cw_error *error);
};

struct cw_batch {
	struct cw_batch_item *items; /* served in this order, but named CPUs come first */
	size_t count;
	bool is_trial; /* stop after the check step, and change, count and report nothing */
	struct cw_batch_steps steps;
	void *context;

	const struct cw_batch_item *refused; /* output: the item that was refused, if any */
};

#define cw_batch_foreach(item, batch)                                                              \
	for (struct cw_batch_item * (item) = (batch)->items;                                       \
	     (item) && (item) < (batch)->items + (batch)->count; (item)++)
