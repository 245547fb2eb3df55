/* Collects a handler's answer, and encodes it. */
#pragma once

#include "kube/nri/nri.h"
#include "nri.pb-c.h"

#define CW_NRI_MAX_PAIRS 8

struct cw_nri_pairs {
	Wire__Label each[CW_NRI_MAX_PAIRS];
	size_t count;
};

struct cw_nri_reply {
	const char *container_id;
	struct cw_cpuset cpus, mems; /* empty to leave them alone */
	struct cw_nri_pairs variables;
	struct cw_nri_pairs annotations;
	bool refused;
	char refusal[sizeof(struct cw_error)];
};

void cw_nri_reply_clear(struct cw_nri_reply *reply);

/* The responses to CreateContainer and UpdateContainer. Each returns 0 or -ENOMEM. */
int cw_nri_reply_pack_create(const struct cw_nri_reply *reply, ProtobufCBinaryData *payload);
int cw_nri_reply_pack_update(const struct cw_nri_reply *reply, ProtobufCBinaryData *payload);
