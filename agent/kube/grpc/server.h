/* Serves unary gRPC on a Unix socket. It never closes a connection for being idle. */
#pragma once

#include <event2/event.h>

#include "kube/grpc/session.h"

/* Further connections are closed at once. Kubelet makes two. */
#define CW_GRPC_MAX_CONNECTIONS 8

struct cw_grpc_server;

/* Identifies the call to answer. It may be kept, and is safe to use after its connection closes. */
struct cw_grpc_caller {
	struct cw_grpc_server *server;
	uint64_t connection;
	int32_t stream;
};

struct cw_grpc_server_config {
	const char *directory; /* both must outlive the server */
	const char *name;
	void (*serve)(void *context, struct cw_grpc_caller caller,
		      const struct cw_grpc_message *request);
	void *context;
};

/* It does not listen yet. Returns NULL for want of memory. */
struct cw_grpc_server *cw_grpc_server_new(struct event_base *base,
					  const struct cw_grpc_server_config *config);

/* Removes the socket too. */
void cw_grpc_server_free(struct cw_grpc_server **server);

/* Makes the socket, unless ours is still there. */
int cw_grpc_server_keep_listening(struct cw_grpc_server *server, struct cw_error *error);

bool cw_grpc_server_has_clients(const struct cw_grpc_server *server);

void cw_grpc_reply(struct cw_grpc_caller caller, const ProtobufCMessage *response);
void cw_grpc_refuse(struct cw_grpc_caller caller, enum cw_grpc_status status, const char *cause);
