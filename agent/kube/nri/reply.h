/* Collects a handler's answer, and encodes it. */
#pragma once

#include "kube/nri/nri.h"
#include "nri.pb-c.h"

struct cw_nri_reply {
	const char *container_id;
	struct cw_cpuset cpus; /* empty to leave them alone */
	const char *variable;  /* that tells a new container those CPUs, or NULL */
	bool refused;
	char refusal[sizeof(struct cw_error)];
};

/* The responses to CreateContainer and UpdateContainer. Each returns 0 or -ENOMEM. */
int cw_nri_reply_pack_create(const struct cw_nri_reply *reply, ProtobufCBinaryData *payload);
int cw_nri_reply_pack_update(const struct cw_nri_reply *reply, ProtobufCBinaryData *payload);
