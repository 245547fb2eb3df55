/* Prometheus's text format. Each name is given the prefix cpuwarden_. */
#pragma once

#include <event2/buffer.h>

#include "base/cpuset.h"
#include "model/counters.h"

/* Samples belong to the family that was declared last. */
struct cw_exposition {
	struct evbuffer *out;
	const char *name;
};

/* The names and values of a sample's labels, in turn. */
#define CW_LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

void cw_metric_family(struct cw_exposition *writer, const char *name, const char *type,
		      const char *help);
/* A family that has one sample, with no labels. */
void cw_metric_single(struct cw_exposition *writer, const char *name, const char *type,
		      const char *help, uint64_t value);

void cw_metric_sample(struct cw_exposition *writer, const char *const *labels, uint64_t value);
void cw_metric_seconds(struct cw_exposition *writer, const char *const *labels, uint64_t ns);
void cw_metric_ratio(struct cw_exposition *writer, const char *const *labels, double ratio);
/* A sample of 1, with one more label, `cpus`. */
void cw_metric_cpus(struct cw_exposition *writer, const char *const *labels,
		    const struct cw_cpuset *cpus);
/* `kind` is the value of the label of that name, or NULL for no label. */
void cw_metric_histogram(struct cw_exposition *writer, const char *kind,
			 const struct cw_histogram *data);
