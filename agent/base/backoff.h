/* Exponential back-off: how long to wait before the next attempt. */
#pragma once

#include <stdint.h>
#include <sys/param.h>

struct cw_backoff {
	uint64_t first_ns;
	uint64_t longest_ns;
	uint64_t last_ns; /* 0 before the first failure */
};

#define CW_BACKOFF(first, longest)                                                                 \
	((struct cw_backoff){ .first_ns = (first), .longest_ns = (longest) })

/* The first delay, then twice the last one each time, up to the longest. */
static inline uint64_t cw_backoff_next(struct cw_backoff *backoff)
{
	backoff->last_ns = MIN(2 * backoff->last_ns ?: backoff->first_ns, backoff->longest_ns);
	return backoff->last_ns;
}

static inline void cw_backoff_reset(struct cw_backoff *backoff)
{
	backoff->last_ns = 0;
}
