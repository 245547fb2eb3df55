/* Answers those who watch the agent: scrapers, probes and the service manager. */
#pragma once

#include "daemon/state.h"
#include "report/http.h"

struct cw_http_handlers cw_daemon_http_handlers(struct cw_daemon *daemon);
int cw_daemon_start_watchdog(struct cw_daemon *daemon, struct cw_error *error);
/* In the log, and to the service manager. */
void cw_daemon_announce_ready(void *daemon);
void cw_daemon_notify_stopping(void);
