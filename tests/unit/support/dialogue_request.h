/* Reads the requests of a dialogue. */
#pragma once

#include "allocate/allocator.h"
#include "source/runtime.h"
#include "support/dialogue.h"

#define MAX_NAMES 12

struct run {
	struct cw_ledger *ledger;
	enum cw_role role;
	struct cw_allocator *allocator;
	struct cw_runtime_signs signs;
	bool is_crios;
	char names[MAX_NAMES][CW_NAME_SIZE]; /* by cgroup id */
	struct cw_topology topology;
	struct cw_kubelet_decisions kubelet;
	struct cw_assignment kubelet_assignments[MAX_NAMES];

	/* The last request and what it points to, for an undo. */
	char words[200];
	struct cw_request request;
	struct cw_container_info info;
	struct cw_pod_spec pod;
	struct cw_container_spec containers[MAX_NAMES];
	struct cw_decision decision;
	struct cw_policy_config config;

	struct cw_batch batch;
	struct cw_batch_item items[MAX_NAMES];
	struct cw_container_info infos[MAX_NAMES];
	struct cw_identity former_names[MAX_NAMES];
	uint64_t ids[MAX_NAMES];
	const char *failing; /* the step of the batch that is to fail, or "" */
	struct cw_error steps;
	json_t *said;
	struct cw_choices choices;

	bool must_announce; /* for the last request, unless the next step undoes it */
	bool is_paused;
	struct cw_error news;
};

uint64_t id_of(struct run *run, const char *name);
void read_request(struct run *run, const char *action);
