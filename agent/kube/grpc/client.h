/* One gRPC call over a Unix socket. */
#pragma once

#include "kube/grpc/session.h"

struct cw_grpc_question {
	const char *socket;
	const char *method;
	const ProtobufCMessage *request;
	const ProtobufCMessageDescriptor *response_type;
	uint64_t timeout_ns;
};

/* Waits for the response, which the caller frees. Returns -ENOENT if there is no such socket. */
int cw_grpc_ask(const struct cw_grpc_question *question, ProtobufCMessage **response,
		struct cw_error *error);
