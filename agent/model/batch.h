/*
 * A change to several workloads that is checked, recorded, applied and undone as a whole. Its
 * source says what it wants and how that is written down, and never takes anything back itself.
 */
#pragma once

#include "model/choice.h"
#include "model/container.h"
#include "model/owner_cpus.h"

enum cw_action {
	/* Kubelet's rules apply to these three, and their refusals are counted and reported. */
	CW_ACTION_ADMIT,
	CW_ACTION_RESUME, /* as ADMIT, but one that has any CPUs keeps just those */
	CW_ACTION_RESIZE,
	/*
	 * It is to hold CPUs whether or not it runs, until it is released. It keeps as many of
	 * those that it has as its request allows, and is the first to be offered any that it
	 * lacks.
	 */
	CW_ACTION_HOLD,
	CW_ACTION_RELEASE,
};

/* What a workload has. */
struct cw_holding {
	struct cw_owner_cpus cpus;
	struct cw_error shortage; /* why that is less than it asks for; else empty */
};

struct cw_batch_item {
	enum cw_action action;
	const struct cw_container_info *container;
	/* Its cgroup exists once the batch is on record, and is to be confined. */
	bool has_cgroup;
	bool has_tasks;

	const struct cw_choices *own_choices; /* that only its source knows of; may be NULL */
	pid_t caller;                         /* the process that is to become it, or 0 */
	json_t *warnings; /* a list that is told what its CPUs cost it and others; may be NULL */

	/* For HOLD. */
	const struct cw_identity *former_name; /* if it has been renamed; else NULL */
	struct cw_cpuset former_cpus;          /* tried first, as after a reboot */
	bool may_wait;                         /* a shortage does not refuse the batch */

	/* These are filled in: the first before the check, and the second once it is tracked. */
	struct cw_holding outcome;
	uint64_t cgroup_id;
};

/* The source's part, in the order of the calls. Each may be NULL, and a failure ends the batch. */
struct cw_batch_steps {
	/* Judges the outcomes, and changes nothing. */
	int (*check)(void *context, struct cw_error *error);
	/*
	 * Writes down the state with the batch, before any CPU changes hands. If it or a later step
	 * fails, it is called once more, to write down the state without the batch.
	 */
	int (*record)(void *context, bool with_batch, struct cw_error *error);
	/*
	 * The kernel has taken the change. A failure here must leave nothing of this step behind.
	 */
	int (*complete)(void *context, struct cw_error *error);
};

struct cw_batch {
	struct cw_batch_item *items; /* named CPUs are given first, and the rest in this order */
	size_t count;
	bool is_trial; /* it ends after the check, and nothing is changed, counted or reported */
	struct cw_batch_steps steps;
	void *context;

	const struct cw_batch_item *refused; /* is filled in, if the policy refuses one */
};

#define cw_batch_foreach(item, batch)                                                              \
	for (struct cw_batch_item * (item) = (batch)->items;                                       \
	     (item) && (item) < (batch)->items + (batch)->count; (item)++)
