/* Work that is retried: its timer, its back-off, and whether the last attempt failed. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "base/backoff.h"

/* Before cw_retry_init(), a zeroed struct may be passed only to cw_retry_clear(). */
struct cw_retry {
	struct event *timer;
	struct cw_backoff backoff;
	bool has_jitter; /* cuts each delay by up to half, so that nodes do not retry in step */
	bool is_failing;
};

/* `attempt` is called from the event loop. Returns 0 or -ENOMEM. */
int cw_retry_init(struct cw_retry *retry, struct event_base *base, struct cw_backoff backoff,
		  event_callback_fn attempt, void *context);
void cw_retry_clear(struct cw_retry *retry);

/* Schedules an attempt for the next turn of the loop, whatever the back-off. */
void cw_retry_now(struct cw_retry *retry);

/* Like cw_retry_now(), but an attempt that is already scheduled keeps its time. */
void cw_retry_soon(struct cw_retry *retry);

/* Schedules an attempt after the next delay, unless one is already scheduled. */
void cw_retry_later(struct cw_retry *retry);

/* Like cw_retry_later(). Returns true for the first of consecutive failures, the one to log. */
bool cw_retry_failed(struct cw_retry *retry);

/* Resets the back-off. Returns true if the attempt before this one had failed. */
bool cw_retry_succeeded(struct cw_retry *retry);

bool cw_retry_is_due(const struct cw_retry *retry);
void cw_retry_cancel(struct cw_retry *retry);
