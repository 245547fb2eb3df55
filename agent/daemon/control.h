/*
 * The control socket. A client sends one line of JSON, {"command": ...}, and gets one back, which
 * has "error" if the command failed. Only root may connect.
 */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "base/error.h"

struct cw_control_server;

/*
 * No answer yet. The handler is called again at each cw_control_wake(); after 30 s the reply is {}.
 */
#define CW_CONTROL_LATER 1
/* The command has begun, and cw_control_reply() will end it. */
#define CW_CONTROL_DEFERRED 2

struct cw_control_caller {
	pid_t pid;
	uint64_t ticket; /* names the request; never 0 */
	bool has_waited; /* the handler has returned CW_CONTROL_LATER before */
	bool may_wait;   /* else CW_CONTROL_LATER would be an error */
};

/* Returns 0 and perhaps a reply, CW_CONTROL_LATER, CW_CONTROL_DEFERRED or -errno. */
typedef int cw_control_handler(void *context, const json_t *request,
			       const struct cw_control_caller *caller, json_t **reply,
			       struct cw_error *error);

/* Fails if `path` cannot be ours. Changes nothing. */
int cw_control_check_path(const char *path, struct cw_error *error);

int cw_control_listen(struct event_base *base, const char *path, cw_control_handler *handler,
		      void *context, struct cw_control_server **server, struct cw_error *error);
/* Makes the socket again if it has been removed. */
int cw_control_keep_listening(struct cw_control_server *server, struct cw_error *error);
/* `server` may be NULL. */
void cw_control_wake(struct cw_control_server *server);
/* Whether the client of a deferred command is still there. */
bool cw_control_is_awaited(struct cw_control_server *server, uint64_t ticket);
/* Ends a deferred command: with `reply` if `error` is NULL. */
void cw_control_reply(struct cw_control_server *server, uint64_t ticket, json_t *reply,
		      const struct cw_error *error);

void cw_control_server_free(struct cw_control_server **server);

/* Returns a connected socket, or -errno. */
int cw_control_connect(const char *path);
