/* HTTPS requests to the API server, each on a connection of its own, as the service account. */
#pragma once

#include <event2/http.h>
#include <jansson.h>

#include "base/events.h"
#include "kube/api/server.h"

#define HTTP_CONFLICT 409

struct cw_api_call {
	enum evhttp_cmd_type method;
	const char *path;
	const json_t *body; /* or NULL; for PATCH, a merge patch */
	uint64_t duration;  /* how long the server was asked to keep the response open */

	/* Both optional, and only for status 200. `received` drains what it uses, or fails. */
	void (*accepted)(void *context);
	int (*received)(void *context, struct evbuffer *body, struct cw_error *error);

	/*
	 * Called once, from the event loop, when the request is already freed. `status` is HTTP's
	 * or -errno. Unless it is a success, `error` says why.
	 */
	void (*finished)(void *context, int status, struct evbuffer *body,
			 const struct cw_error *error);
	void *context;
};

struct cw_api_request;

/* Keeps the request in `*slot` for as long as it runs. Fails only with -ENOMEM. */
int cw_api_request_start(const struct cw_api_server *server, const struct cw_api_call *call,
			 struct cw_api_request **slot);

/* Calls nothing back. Not for use inside the request's own callbacks. */
void cw_api_request_cancel(struct cw_api_request **slot);

static inline bool cw_api_succeeded(int status)
{
	return status >= 200 && status < 300;
}
