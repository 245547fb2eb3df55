/* Hands each incident to those who listen. */
#pragma once

#include "daemon/state.h"

/* The one way out for an incident: to the log, the history, waiting clients and the API server. */
void cw_daemon_report(void *daemon, const struct cw_incident *incident);
