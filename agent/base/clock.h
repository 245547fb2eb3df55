/* Time in nanoseconds, and a limit on how often something may happen. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define CW_MICROSECOND UINT64_C(1000)
#define CW_MILLISECOND (1000 * CW_MICROSECOND)
#define CW_SECOND (1000 * CW_MILLISECOND)

static inline uint64_t cw_clock_read(clockid_t clock)
{
	struct timespec now;

	(void)clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * CW_SECOND + (uint64_t)now.tv_nsec;
}

/* The clock that BPF stamps its events with. */
static inline uint64_t cw_now(void)
{
	return cw_clock_read(CLOCK_MONOTONIC);
}

/*
 * Converts a time from cw_now() to another clock. If the thread is held up between the two
 * readings, the result is too late, and never too early.
 */
static inline uint64_t cw_clock_convert(uint64_t moment, clockid_t clock)
{
	uint64_t age = cw_now() - moment;

	return cw_clock_read(clock) - age;
}

static inline uint64_t cw_clock_to_real(uint64_t moment)
{
	return cw_clock_convert(moment, CLOCK_REALTIME);
}

static inline uint64_t cw_clock_to_boot(uint64_t moment)
{
	return cw_clock_convert(moment, CLOCK_BOOTTIME);
}

#define CW_TIMEVAL(ns)                                                                             \
	(&(struct timeval){ .tv_sec = (time_t)((ns) / CW_SECOND),                                  \
			    .tv_usec = (suseconds_t)((ns) % CW_SECOND / CW_MICROSECOND) })

/* A rate limiter. A zeroed one has its whole burst available. */
struct cw_rate {
	uint64_t paid_until;
};

/* Allows `burst` events at once, and after that one event per `interval`. */
static inline bool cw_rate_allows(struct cw_rate *rate, uint64_t now, uint64_t interval,
				  unsigned int burst)
{
	uint64_t from = rate->paid_until > now ? rate->paid_until : now;

	if (from - now > interval * (burst - 1))
		return false;
	rate->paid_until = from + interval;
	return true;
}
