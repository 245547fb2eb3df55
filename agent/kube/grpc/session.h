/*
 * Unary gRPC over one HTTP/2 connection, as client or server. It works on buffers, and does no I/O.
 */
#pragma once

#include <event2/buffer.h>

#include "base/error.h"
#include "kube/protobuf.h"

#define CW_GRPC_MAX_REQUEST (256 << 10)
#define CW_GRPC_MAX_RESPONSE (4 << 20)
#define CW_GRPC_MAX_CALLS 64
/* A peer that lets this much pile up has stopped reading. */
#define CW_GRPC_MAX_UNSENT (4 << 20)

enum cw_grpc_status {
	CW_GRPC_OK = 0,
	CW_GRPC_INVALID_ARGUMENT = 3,
	CW_GRPC_RESOURCE_EXHAUSTED = 8,
	CW_GRPC_UNIMPLEMENTED = 12,
	CW_GRPC_INTERNAL = 13,
};

enum cw_grpc_role {
	CW_GRPC_SERVER,
	CW_GRPC_CLIENT,
};

/* A server receives each valid request. A client receives the outcome of each of its calls. */
struct cw_grpc_message {
	int32_t stream;
	const char *method; /* of a request, such as "/package.Service/Method" */
	int status;
	const char *cause; /* unless the status is OK; may hold any bytes */
	const uint8_t *data;
	size_t size;
};

struct cw_grpc_session;

struct cw_grpc_session_config {
	enum cw_grpc_role role;
	struct evbuffer *output;
	/* May reply, but must not free the session. `message` is valid only during the call. */
	void (*receive)(void *context, const struct cw_grpc_message *message);
	void *context;
};

/* Returns NULL for want of memory, or if nghttp2 cannot be loaded. */
struct cw_grpc_session *cw_grpc_session_new(const struct cw_grpc_session_config *config);
void cw_grpc_session_free(struct cw_grpc_session **session);

/* Takes all of `input`. After a failure the connection must be closed. */
int cw_grpc_session_read(struct cw_grpc_session *session, struct evbuffer *input,
			 struct cw_error *error);

/* Returns 0 or -ENOMEM. */
int cw_grpc_session_call(struct cw_grpc_session *session, const char *method,
			 const ProtobufCMessage *request);

/* Each does nothing if the caller has given up meanwhile. */
void cw_grpc_session_reply(struct cw_grpc_session *session, int32_t stream,
			   const ProtobufCMessage *response);
void cw_grpc_session_refuse(struct cw_grpc_session *session, int32_t stream,
			    enum cw_grpc_status status, const char *cause);
