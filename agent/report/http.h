/* Serves /metrics, /healthz and /readyz. */
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdbool.h>

#include "base/error.h"

struct cw_http;

struct cw_http_handlers {
	int (*metrics)(void *context, struct evbuffer *out);
	/* Waits for the repair loop to answer, and says whether all that runs has been placed. */
	bool (*is_ready)(void *context);
	/* Whether the settings are bad, which fails readiness so that a rollout stops. */
	bool (*has_bad_settings)(void *context);
	void *context;
};

/* `address` is HOST:PORT. Requests wait until `base` runs. A bad one is -CW_EUSAGE. */
int cw_http_listen(struct event_base *base, const char *address,
		   const struct cw_http_handlers *handlers, struct cw_http **http,
		   struct cw_error *error);
void cw_http_free(struct cw_http **http);

/* With the port that was chosen, if 0 was asked for. */
const char *cw_http_address(const struct cw_http *http);
