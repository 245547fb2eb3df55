/* Work that is tried again: its timer, its back-off, and whether its failure is news. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "base/backoff.h"

/* { 0 } may be cleared, and nothing else. */
struct cw_retry {
	struct event *timer;
	struct cw_backoff backoff;
	bool has_jitter; /* each delay is cut by up to half, so that a fleet does not act in step */
	bool is_failing;
};

/* `attempt` is called from the event loop. Returns 0 or -ENOMEM. */
int cw_retry_init(struct cw_retry *retry, struct event_base *base, struct cw_backoff backoff,
		  event_callback_fn attempt, void *context);
void cw_retry_clear(struct cw_retry *retry);

/* Attempts in the next turn of the loop, whatever the back-off. */
void cw_retry_now(struct cw_retry *retry);

/* Attempts after the next delay, unless an attempt is due already. */
void cw_retry_later(struct cw_retry *retry);

/* As cw_retry_later(). Returns true for the first failure of a row, which is the one to log. */
bool cw_retry_failed(struct cw_retry *retry);

/* Starts the back-off afresh. Returns true if that ends a row of failures. */
bool cw_retry_succeeded(struct cw_retry *retry);

bool cw_retry_is_due(const struct cw_retry *retry);
void cw_retry_cancel(struct cw_retry *retry);
