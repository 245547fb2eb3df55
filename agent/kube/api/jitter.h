/* Delays that keep a cluster's worth of agents from calling on the API server all at once. */
#pragma once

#include <event2/util.h>
#include <sys/param.h>

#include "base/clock.h"

#define CW_API_FIRST_DELAY (200 * CW_MILLISECOND)
#define CW_API_LONGEST_DELAY (30 * CW_SECOND)

/* At random, from half of `time` to all of it. */
static inline uint64_t cw_api_jitter(uint64_t time)
{
	uint64_t chance;

	evutil_secure_rng_get_bytes(&chance, sizeof(chance));
	return time - chance % (time / 2 + 1);
}

/* { 0 } starts afresh. */
struct cw_api_backoff {
	uint64_t ceiling;
};

static inline uint64_t cw_api_backoff_next(struct cw_api_backoff *backoff)
{
	backoff->ceiling = MIN(2 * backoff->ceiling ?: CW_API_FIRST_DELAY, CW_API_LONGEST_DELAY);
	return cw_api_jitter(backoff->ceiling);
}
