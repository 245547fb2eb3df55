/*
 * Finds the records in a span of time, even if the clock has been stepped since they were written.
 */
#pragma once

#include "base/span.h"
#include "report/segments.h"
#include "report/stamp.h"

struct cw_timeline {
	/* Set these, and zero the rest. */
	struct cw_span span;
	uint64_t asked_ns;     /* the "now" that the span was worked out from */
	struct cw_stamp stamp; /* the reader's own */
	bool moves_times;      /* shift the records' times; else they stay as written */

	/* Of what has been read. */
	unsigned int damaged;     /* the lines that are no JSON objects */
	int64_t largest_shift_us; /* negative if the clock was set back */
};

typedef void cw_record_handler(void *context, json_t *record);

/*
 * Passes on the records within the span, oldest first, without their stamps. Returns 0 or -errno.
 */
int cw_timeline_read(struct cw_timeline *timeline, struct cw_segments *segments,
		     cw_record_handler *take, void *context);

/* The same for one record that the running agent gave. Returns whether it is within the span. */
bool cw_timeline_admit(struct cw_timeline *timeline, json_t *record);
