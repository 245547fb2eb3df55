/* Puts events in the log, at a limited rate. */
#pragma once

#include <jansson.h>

#include "base/clock.h"

/* { 0 } to begin with. */
struct cw_incident_log {
	struct cw_rate rate;
	uint64_t suppressed;
};

/*
 * `event` is from cw_incident_json(), and began `age_ns` ago. Returns false if it came too fast to
 * be logged.
 */
bool cw_incident_log(struct cw_incident_log *log, const json_t *event, uint64_t age_ns);

/* Says how many were left out since the last call, if any. */
void cw_incident_log_flush(struct cw_incident_log *log);
