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

/* Refuses what the API server would. */
int cw_resources_check(struct cw_field field, bool of_pod, struct cw_error *error);

/* Like the API server, takes a limit for a missing request. Passes over what it does not know. */
struct cw_resources cw_resources_read(struct cw_field field);

/* How many of an extended resource are asked for. */
int64_t cw_resources_count(struct cw_field field, const char *resource);

bool cw_resources_are_empty(const struct cw_resources *resources);

/* What keeps them from being Guaranteed, or NULL. */
const char *cw_resources_shortfall(const struct cw_resources *resources);
