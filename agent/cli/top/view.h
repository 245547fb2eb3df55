/* What `top` shows: two samples make a frame, which is drawn or given as JSON. No I/O. */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <stdio.h>

#include "kernel/load.h"
#include "policy/topology.h"

#define CW_TOP_MAX_EVENTS 50

struct cw_top_sample {
	uint64_t taken_ns; /* when the agent gave `status` */
	json_t *status;    /* the agent's last, or NULL */
	json_t *events;    /* an array, oldest first; NULL if the agent keeps none */
	bool stale;        /* the agent did not answer this time */
	struct cw_load load;
};

enum cw_top_counter {
	CW_TOP_BY_CONTAINERS,
	CW_TOP_BY_HOST,
	CW_TOP_BY_KERNEL,
	CW_TOP_INTERRUPTS,
	CW_TOP_INTERRUPT_TIME,
	CW_TOP_COUNTERS,
};

/* An exclusive container. Here and in the frame, a figure that is not known is NAN. */
struct cw_top_row {
	const json_t *container; /* its part of the status */
	struct cw_cpuset cpus;
	double rates[CW_TOP_COUNTERS]; /* per second, summed over its CPUs */
	double stolen_rate, stolen_seconds;
	int position; /* its rank in the map */
};

/* It borrows the later sample and the topology. */
struct cw_top_frame {
	const struct cw_topology *topology;
	const struct cw_top_sample *sample;
	time_t time;
	const char *problem; /* why the sample is stale */
	double seconds;      /* between the samples */
	double load[CW_MAX_CPUS];
	size_t row_count;
	struct cw_top_row rows[]; /* the worst victim first */
};

#define CW_TOP_PAGE INT_MAX /* a height for output that is not a screen: all rows, no keys */

struct cw_top_view {
	int width, height;
	bool colour;
	bool utf8;      /* LC_CTYPE must agree, since it measures the characters */
	bool only_map;  /* give the map the whole screen */
	int first_row;  /* drawing brings it into range */
	int rows_shown; /* set by drawing */
};

/* The caller sets `time` and `problem`, and frees the result. NULL for want of memory. */
struct cw_top_frame *cw_top_measure(const struct cw_topology *topology,
				    const struct cw_top_sample *before,
				    const struct cw_top_sample *after);

/* The mean over those of `cpus` whose load is known. */
double cw_top_load(const struct cw_top_frame *frame, const struct cw_cpuset *cpus);

json_t *cw_top_json(const struct cw_top_frame *frame);

/* Writes at most `height` lines, of at most `width` columns. */
void cw_top_draw(FILE *out, const struct cw_top_frame *frame, struct cw_top_view *view);
