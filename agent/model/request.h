/* The one thing that sources emit. They run on the main thread, and wait for each answer. */
#pragma once

#include "base/file.h"
#include "base/selector.h"
#include "model/batch.h"

enum cw_request_type {
	/* About `container`. `pod` may give its whole pod. */
	CW_REQUEST_ADMIT,  /* it is coming: give it CPUs, and clear them */
	CW_REQUEST_START,  /* it was admitted and has a cgroup: confine it, or check that it is */
	CW_REQUEST_ARRIVE, /* it runs and was never admitted: both at once */
	CW_REQUEST_RESIZE, /* it asks for another amount */
	CW_REQUEST_STOP,   /* the cgroup `cgroup_id` is done with; its CPUs stay promised */

	/* About `pod_uid`. */
	CW_REQUEST_POD_FOUND, /* it exists, perhaps with no container running */
	CW_REQUEST_INIT_DONE, /* its init containers have all finished */
	CW_REQUEST_POD_ENDED,

	CW_REQUEST_BATCH, /* carry out all of `batch`, or nothing */

	/* About the node. */
	CW_REQUEST_FOLLOW,    /* kubelet has made these `decisions` */
	CW_REQUEST_HOTPLUG,   /* only the `online` CPUs can be used; `topology` may be NULL */
	CW_REQUEST_CONFIGURE, /* the settings are now `config`, which names its reserved CPUs */
	CW_REQUEST_SYNCED,    /* all that was running at start has been told; writes may begin */
	CW_REQUEST_RETRY,     /* offer the free CPUs again, to `cgroup_id` too if it awaits that */
};

/* What kubelet's static policy has decided. It stands in for the ledger. */
struct cw_kubelet_decisions {
	struct cw_cpuset shared;
	const struct cw_assignment *assignments; /* must last until the next decisions */
	size_t count;
	struct cw_file_stamp stamp; /* of the file that they were read from */
};

struct cw_request {
	enum cw_request_type type;

	const struct cw_container_info *container;
	const struct cw_pod_spec *pod;
	cw_label_lookup *label_of; /* set if the source has the pod's `labels` */
	const void *labels;
	const struct cw_runtime_signs *signs; /* set until they have led to conclusions */

	/* For START and ARRIVE. The daemon reads the last two from the cgroup. */
	bool has_tasks;
	uint64_t running_since_ns; /* if it is known to run unplaced since then; else 0 */
	bool is_late;              /* its program has begun, on whatever CPUs it found */
	bool was_placed;           /* by its manager, before its first instruction */
	uint64_t cgroup_id;
	struct cw_cpuset found_cpus;

	bool is_done; /* for RESIZE: its runtime carries it out whatever the answer */

	const char *pod_uid;
	struct cw_batch *batch;
	const struct cw_kubelet_decisions *decisions;
	const struct cw_cpuset *online;
	const struct cw_topology *topology;
	const struct cw_policy_config *config;

	/* For SYNCED: those that claims give CPUs to, running or not. They are served first. */
	const struct cw_container_info *claimants;
	size_t claimant_count;
};

struct cw_answer {
	struct cw_refusal refusal; /* its message is set on any failure */
	/* For a request about a container, or for the first item of a batch. */
	struct cw_cpuset cpus; /* its cpuset; none if its runtime places it */
	struct cw_owner_cpus owner;
	bool exclusive;
	bool has_claim;        /* so it is not to start without its CPUs */
	bool waiting;          /* for CPUs of its own; another START tries again */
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

/* A refusal by the policy begins with kubelet's word for it. */
static inline int cw_emit_batch(const struct cw_sink *sink, struct cw_batch *batch,
				struct cw_answer *answer)
{
	int r = cw_emit(sink, &(struct cw_request){ CW_REQUEST_BATCH, .batch = batch }, answer);

	if (r < 0 && batch->refused)
		answer->refusal.error = cw_refusal_text(&answer->refusal);
	return r;
}
