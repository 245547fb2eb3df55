/* Keeps the state directory whole, whoever removes it or its files. */
#pragma once

#include "daemon/state.h"

/* Makes it if it is missing, and locks it. */
int cw_daemon_open_state(struct cw_daemon *daemon, struct cw_error *error);

/* Puts back what is missing: the directory, the checkpoint, a pause, the socket. */
void cw_daemon_keep_state(struct cw_daemon *daemon);
