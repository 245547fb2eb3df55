/* Reads an allocated ResourceClaim: which container is to have how many CPUs, and where. */
#pragma once

#include <jansson.h>

#include "base/cpuset.h"
#include "model/identity.h"
#include "policy/pod.h"

/* The API's limit on the devices of one claim. */
#define CW_DRA_MAX_PARTS 32

/* A container's part of one NUMA node. */
struct cw_claim_part {
	char claim_uid[CW_NAME_SIZE];
	struct cw_identity owner;
	bool is_guaranteed;
	enum cw_container_kind kind;
	int node;
	int count;
	size_t result; /* the index in the claim's results; not saved in the record */
};

/*
 * The pod that the claim is reserved for, with no container name. Fails unless there is exactly
 * one.
 */
int cw_dra_claim_consumer(const json_t *claim, struct cw_identity *pod, struct cw_error *error);

/*
 * Returns the number of parts. CPUs that no container refers to make no part. Fails with -EAGAIN if
 * `pod` does not name the claim, since a newer version of the pod may.
 */
int cw_dra_claim_read(const json_t *claim, const json_t *pod,
		      struct cw_claim_part parts[CW_DRA_MAX_PARTS], struct cw_error *error);
