/* The one way that a change takes, from a source's request to its answer. */
#pragma once

#include "daemon/state.h"

int cw_daemon_start_commits(struct cw_daemon *daemon);

/* The handler of the sink whose context is the daemon. */
int cw_daemon_commit(void *daemon, const struct cw_request *request, struct cw_answer *answer);

/* Brings all that depends on the pools, outside the containers, up to date with them. */
void cw_daemon_spread_pools(struct cw_daemon *daemon);
/* Only the host's cpusets, for when the host has changed and the pools have not. */
void cw_daemon_shield_host(struct cw_daemon *daemon);

/* What systemd writes while it is behind is put right, and is no drift. */
void cw_daemon_on_systemd_behind(void *daemon, bool is_behind);
