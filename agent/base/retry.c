#include "base/retry.h"

#include <errno.h>
#include <event2/util.h>

#include "base/clock.h"
#include "base/events.h"

int cw_retry_init(struct cw_retry *retry, struct event_base *base, struct cw_backoff backoff,
		  event_callback_fn attempt, void *context)
{
	*retry = (struct cw_retry){ evtimer_new(base, attempt, context), .backoff = backoff };
	return retry->timer ? 0 : -ENOMEM;
}

void cw_retry_clear(struct cw_retry *retry)
{
	cw_event_free(&retry->timer);
}

void cw_retry_now(struct cw_retry *retry)
{
	(void)event_add(retry->timer, CW_TIMEVAL(0));
}

void cw_retry_soon(struct cw_retry *retry)
{
	if (!cw_retry_is_due(retry))
		cw_retry_now(retry);
}

void cw_retry_later(struct cw_retry *retry)
{
	uint64_t delay_ns, chance = 0;

	if (cw_retry_is_due(retry))
		return;
	delay_ns = cw_backoff_next(&retry->backoff);
	if (retry->has_jitter)
		evutil_secure_rng_get_bytes(&chance, sizeof(chance));
	delay_ns -= chance % (delay_ns / 2 + 1);
	(void)event_add(retry->timer, CW_TIMEVAL(delay_ns));
}

bool cw_retry_failed(struct cw_retry *retry)
{
	cw_retry_later(retry);
	return !CW_TAKE(retry->is_failing, true);
}

bool cw_retry_succeeded(struct cw_retry *retry)
{
	cw_backoff_reset(&retry->backoff);
	return CW_TAKE(retry->is_failing, false);
}

bool cw_retry_is_due(const struct cw_retry *retry)
{
	return evtimer_pending(retry->timer, NULL);
}

void cw_retry_cancel(struct cw_retry *retry)
{
	(void)event_del(retry->timer);
}
