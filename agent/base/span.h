/* A stretch of the past, as a person names it. Times are CLOCK_REALTIME. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct cw_span {
	uint64_t from_ns;
	uint64_t until_ns;
};

/* For --since: from an age such as "90s", "1h30m" or "2d" until `now`. */
int cw_span_since(const char *age, uint64_t now, struct cw_span *span, struct cw_error *error);

/*
 * For --at: the given minute or second, with a small margin on either side. A time is in UTC unless
 * it has an offset, and without a date it means its most recent occurrence. If the user may have
 * meant local time, `note` says how the time was read.
 */
int cw_span_at(const char *time, uint64_t now, struct cw_span *span, struct cw_error *note,
	       struct cw_error *error);
