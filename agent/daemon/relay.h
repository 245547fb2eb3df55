/* Reads the channels on the main thread, and hands on what comes. */
#pragma once

#include "daemon/state.h"

int cw_daemon_open_channels(struct cw_daemon *daemon, struct cw_error *error);
/* Takes the log lines and incidents that are waiting. */
void cw_daemon_drain_channels(struct cw_daemon *daemon);
void cw_daemon_close_channels(struct cw_daemon *daemon);
