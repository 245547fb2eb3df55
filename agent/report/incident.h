/* An incident with all that is known about it, in words and as the JSON of `cpuwarden events`. */
#pragma once

#include <jansson.h>

#include "kernel/writer.h"
#include "model/incident.h"

#define CW_INCIDENT_TEXT_SIZE 2048

struct cw_incident_report {
	const struct cw_incident *incident;
	struct cw_writer writer;
	uint64_t time_ns; /* CLOCK_REALTIME */
};

/* What happened and what was done about it. It names neither the container nor the victim. */
void cw_incident_describe(const struct cw_incident_report *report, char *text, size_t size);

/* Returns NULL for want of memory. */
json_t *cw_incident_json(const struct cw_incident_report *report);

/* Whether its container or its victim answers to that name. */
bool cw_event_concerns(const json_t *event, const char *name);

/* Such an event as a line, without its time: "drift: shop/db/main: cpuset was...". */
const char *cw_event_line(const json_t *event, char *text, size_t size);
