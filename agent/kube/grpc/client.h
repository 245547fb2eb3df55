/* One gRPC call over a Unix socket, made from the event loop. */
#pragma once

#include <event2/event.h>

#include "kube/grpc/session.h"

struct cw_grpc_call;

struct cw_grpc_question {
	const char *socket;
	const char *method;
	const ProtobufCMessage *request;
	const ProtobufCMessageDescriptor *response_type;
	/* Called once, with the response or else the failure. Both last until it returns. */
	void (*finished)(void *context, const ProtobufCMessage *response,
			 const struct cw_error *failure);
	void *context;
};

/*
 * The call has no time limit. `*call` must stay where it is: it is set to NULL just before
 * `finished` is called. Returns -ENOENT if there is no such socket.
 */
int cw_grpc_call_start(struct event_base *base, const struct cw_grpc_question *question,
		       struct cw_grpc_call **call, struct cw_error *error);

/* Hangs up, and does not call `finished`. */
void cw_grpc_call_cancel(struct cw_grpc_call **call);
