/* Gathers what the agent has to say, and hands it to those who listen. */
#pragma once

#include "daemon/state.h"

/* The one way out for an incident: to the log, the history, waiting clients and the API server. */
void cw_daemon_report(void *daemon, const struct cw_incident *incident);

/* The caller frees it. NULL for want of memory. */
struct cw_snapshot *cw_daemon_snapshot(struct cw_daemon *daemon);
