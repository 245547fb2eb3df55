/* Sends one request at a time to Docker or Podman, through the API that they have in common. */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "base/error.h"

struct cw_engine;

struct cw_engine_answer {
	json_t *body; /* NULL after a failure */
	int failure;  /* -ENODATA for HTTP 404 */
	struct cw_error error;
};

typedef void cw_engine_callback(void *context, const struct cw_engine_answer *answer);

/* `socket_path` is the host's, and must outlive the engine. Returns NULL for want of memory. */
struct cw_engine *cw_engine_new(struct event_base *base, const char *socket_path,
				cw_engine_callback *answered, void *context);
void cw_engine_free(struct cw_engine **engine);

/* Sends a GET. `answered` is called from the event loop. The previous request must have ended. */
void cw_engine_get(struct cw_engine *engine, const char *path);
