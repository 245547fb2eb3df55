/* Delays that keep a cluster's worth of agents from calling on the API server all at once. */
#pragma once

#include <event2/util.h>

#include "base/backoff.h"
#include "base/clock.h"

#define CW_API_BACKOFF CW_BACKOFF(200 * CW_MILLISECOND, 30 * CW_SECOND)

/* At random, from half of `time` to all of it. */
static inline uint64_t cw_api_jitter(uint64_t time)
{
	uint64_t chance;

	evutil_secure_rng_get_bytes(&chance, sizeof(chance));
	return time - chance % (time / 2 + 1);
}
