/* Incidents in words, and in the log at a limited rate. */
#pragma once

#include "cpuwarden/base/clock.h"
#include "cpuwarden/enforce/incident.h"

/* { 0 } to begin with. */
struct cw_incident_log {
	struct cw_rate rate;
	uint64_t suppressed;
};

/* What happened and what was done about it, without the container's name. */
void cw_incident_describe(const struct cw_incident *incident, char *text, size_t size);

void cw_incident_log(struct cw_incident_log *log, const struct cw_incident *incident);
