/* Runs an event loop until a condition holds, and fails the test if that takes too long. */
#pragma once

#include <event2/event.h>

#include "base/clock.h"
#include "support/scratch.h"

/* The loop is cut short often, since a condition can also come true outside it. */
static inline void await_step(struct event_base *base, uint64_t since, const char *condition)
{
	if (cw_now() - since > 20 * CW_SECOND)
		fail_msg("still waiting for %s", condition);
	assert_int_equal(event_base_loopexit(base, CW_TIMEVAL(CW_MILLISECOND)), 0);
	assert_int_not_equal(event_base_dispatch(base), -1);
}

#define await_until(base, condition)                                                               \
	for (uint64_t since = cw_now(); !(condition);)                                             \
	await_step(base, since, #condition)
