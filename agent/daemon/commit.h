/* The path that every change takes, from a source's request to its answer. */
#pragma once

#include "daemon/state.h"

int cw_daemon_start_commits(struct cw_daemon *daemon);

/* The handler of the sink whose context is the daemon. */
int cw_daemon_commit(void *daemon, const struct cw_request *request, struct cw_answer *answer);

/* Updates the shields and the fences to match the pools. */
void cw_daemon_spread_pools(struct cw_daemon *daemon);
/* Updates only the host shield, for when the host's cgroups have changed and the pools have not. */
void cw_daemon_shield_host(struct cw_daemon *daemon);

/* While systemd still holds our old values, its writes are corrected but not counted as drift. */
void cw_daemon_on_systemd_behind(void *daemon, bool is_behind);
