/* What changes the mode: a pause, which survives a restart, and a failure, which ends the agent. */
#pragma once

#include "daemon/state.h"

#define CW_PAUSE_ANNOTATION "cpuwarden/paused"

void cw_daemon_restore_pauses(struct cw_daemon *daemon);
/* Writes the file of any pause that lacks it. */
void cw_daemon_save_pauses(struct cw_daemon *daemon);
int cw_daemon_set_paused(struct cw_daemon *daemon, enum cw_pauser pauser, bool paused,
			 struct cw_error *error);

/* An agent that follows kubelet only observes while kubelet's checkpoint cannot be read. */
void cw_daemon_set_kubelet_unreadable(void *daemon, bool is_unreadable);

/* Stops all writes now, and has cw_daemon_run() return this. */
void cw_daemon_fail(struct cw_daemon *daemon, int code, const struct cw_error *cause);
