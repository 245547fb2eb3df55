/* Delays that keep a cluster's worth of agents from calling on the API server all at once. */
#pragma once

#include "base/clock.h"
#include "base/retry.h"
#include "kube/api/server.h"

/* Returns 0 or -ENOMEM. */
static inline int cw_api_retry_init(struct cw_retry *retry, const struct cw_api_server *server,
				    event_callback_fn attempt, void *context)
{
	int r = cw_retry_init(retry, server->base, CW_BACKOFF(200 * CW_MILLISECOND, 30 * CW_SECOND),
			      attempt, context);

	retry->has_jitter = true;
	return r;
}
