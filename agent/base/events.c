#include "base/events.h"

#include "base/clock.h"

static struct event *add(struct event *event, const struct timeval *timeout)
{
	if (event && event_add(event, timeout) < 0)
		cw_event_free(&event);
	return event;
}

struct event *cw_event_on_readable(struct event_base *base, int fd, event_callback_fn callback,
				   void *context)
{
	return add(event_new(base, fd, EV_READ | EV_PERSIST, callback, context), NULL);
}

struct event *cw_event_every(struct event_base *base, uint64_t period_ns,
			     event_callback_fn callback, void *context)
{
	return add(event_new(base, -1, EV_PERSIST, callback, context), CW_TIMEVAL(period_ns));
}
