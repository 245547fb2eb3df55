/* The `resources` of a container or a pod. */
#pragma once

#include <stdint.h>

#include "base/document.h"

/* Zero stands for absent, as it does in the rules for QoS. */
struct cw_amounts {
	int64_t request, limit;
};

struct cw_resources {
	struct cw_amounts cpu;    /* in thousandths */
	struct cw_amounts memory; /* in bytes */
	bool names_compute;       /* CPU, memory or huge pages, even if zero */
};

/* Refuses what the API server would. Like it, takes a limit for a missing request. */
int cw_resources_read(struct cw_field field, struct cw_resources *resources,
		      struct cw_error *error);

/* How many of an extended resource are asked for, in a field that has been read. */
int64_t cw_resources_count(struct cw_field field, const char *resource);

bool cw_resources_are_empty(const struct cw_resources *resources);

/* What keeps them from being Guaranteed, or NULL. */
const char *cw_resources_shortfall(const struct cw_resources *resources);
