/*
 * Requests, which are all that a source emits. Sources run on the main thread, and each request is
 * answered before cw_emit() returns.
 */
#pragma once

#include "base/file.h"
#include "base/selector.h"
#include "model/batch.h"

enum cw_request_type {
	/* About `container`. `pod` may give its whole pod. */
	CW_REQUEST_ADMIT,  /* it is about to be created: give it CPUs, and move others off them */
	CW_REQUEST_START,  /* it was admitted and has a cgroup: confine it, or check that it is */
	CW_REQUEST_ARRIVE, /* it runs and was never admitted: ADMIT and START at once */
	CW_REQUEST_RESIZE, /* it asks for another amount */
	CW_REQUEST_STOP,   /* the cgroup `cgroup_id` is finished; its CPUs stay promised */

	/* About `pod_uid`. */
	CW_REQUEST_POD_FOUND, /* it exists, perhaps with no container running */
	CW_REQUEST_INIT_DONE, /* its init containers have all finished */
	CW_REQUEST_POD_ENDED,

	CW_REQUEST_BATCH, /* carry out all of `batch`, or nothing */

	/* About the node. */
	CW_REQUEST_FOLLOW,    /* kubelet has made these `decisions` */
	CW_REQUEST_HOTPLUG,   /* only the `online` CPUs can be used; `topology` may be NULL */
	CW_REQUEST_CONFIGURE, /* the settings are now `config`, which names its reserved CPUs */
	CW_REQUEST_SYNCED, /* everything that ran at start has been announced; writes may begin */
	CW_REQUEST_RETRY,  /* offer the free CPUs again, also to `cgroup_id` if it is waiting */
};

/* What kubelet's static policy has decided. It stands in for the ledger. */
struct cw_kubelet_decisions {
	struct cw_cpuset shared;
	const struct cw_assignment *assignments; /* must last until the next decisions */
	size_t count;
	struct cw_file_stamp stamp; /* of the file that the decisions were read from */
};

struct cw_request {
	enum cw_request_type type;

	const struct cw_container_info *container;
	const struct cw_pod_spec *pod;
	cw_label_lookup *label_of; /* set if the source has the pod's `labels` */
	const void *labels;
	const struct cw_runtime_signs *signs; /* set until conclusions have been drawn from them */

	/* For START and ARRIVE. The daemon reads the last two from the cgroup. */
	bool has_tasks;
	uint64_t running_since_ns; /* since when it is known to run unplaced; else 0 */
	bool is_late;              /* its program has begun, on whatever CPUs it found */
	bool was_placed;           /* its manager placed it before its first instruction */
	uint64_t cgroup_id;
	struct cw_cpuset found_cpus;

	bool is_done; /* for RESIZE: the runtime resizes it whatever the answer is */

	const char *pod_uid;
	struct cw_batch *batch;
	const struct cw_kubelet_decisions *decisions;
	const struct cw_cpuset *online;
	const struct cw_topology *topology;
	const struct cw_policy_config *config;

	/* For SYNCED: the containers that have claims, running or not. They are served first. */
	const struct cw_container_info *claimants;
	size_t claimant_count;
};

struct cw_answer {
	struct cw_refusal refusal; /* its message is set on any failure */
	/* For a request about a container, or for the first item of a batch. */
	struct cw_cpuset cpus; /* its cpuset; none if its runtime places it */
	struct cw_owner_cpus owner;
	bool exclusive;
	bool has_claim;        /* it has a claim, so it must not start without its CPUs */
	bool waiting;          /* it waits for CPUs of its own; another START tries again */
	bool is_owed_cpus;     /* its growth was refused, and will be made up when CPUs come free */
	const char *claim_uid; /* if it has just one claim */
	uint64_t cgroup_id;    /* set once it is tracked, even if it could not be placed */
};

struct cw_sink {
	int (*handle)(void *context, const struct cw_request *request, struct cw_answer *answer);
	void *context;
};

static inline bool cw_request_has_cgroup(const struct cw_request *request)
{
	return request->type == CW_REQUEST_START || request->type == CW_REQUEST_ARRIVE;
}

/* Returns 0 or -errno. `answer` may be NULL. */
static inline int cw_emit(const struct cw_sink *sink, const struct cw_request *request,
			  struct cw_answer *answer)
{
	struct cw_answer unwanted;

	answer = answer ?: &unwanted;
	*answer = (struct cw_answer){ 0 };
	return sink->handle(sink->context, request, answer);
}

/* If the policy refuses, the message begins with kubelet's name for the reason. */
static inline int cw_emit_batch(const struct cw_sink *sink, struct cw_batch *batch,
				struct cw_answer *answer)
{
	int r = cw_emit(sink, &(struct cw_request){ CW_REQUEST_BATCH, .batch = batch }, answer);

	if (r < 0 && batch->refused)
		answer->refusal.error = cw_refusal_text(&answer->refusal);
	return r;
}
