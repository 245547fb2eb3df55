/* Ownership of libevent's objects. */
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>

#include "base/cleanup.h"

static inline void cw_event_free(struct event **event)
{
	if (*event)
		event_free(CW_TAKE_PTR(*event));
}

static inline void cw_evbuffer_free(struct evbuffer **buffer)
{
	if (*buffer)
		evbuffer_free(CW_TAKE_PTR(*buffer));
}

/* Calls back whenever `fd` is readable. Returns NULL if out of memory. */
struct event *cw_event_on_readable(struct event_base *base, int fd, event_callback_fn callback,
				   void *context);

/* Calls back once each `period_ns`. */
struct event *cw_event_every(struct event_base *base, uint64_t period_ns,
			     event_callback_fn callback, void *context);

/* The head of a callback that needs only its context. */
#define CW_CALLBACK(name, context)                                                                 \
	void name(CW_UNUSED int fd, CW_UNUSED short what, void *(context))
