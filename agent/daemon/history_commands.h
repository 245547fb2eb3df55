/* What the agent keeps of the past, in memory and on disk, and how clients get at it. */
#pragma once

#include "daemon/state.h"

/* Call this once BPF and the allocator exist. */
int cw_daemon_start_history(struct cw_daemon *daemon, struct cw_error *error);
/* Call this while BPF and the allocator still exist. */
void cw_daemon_stop_history(struct cw_daemon *daemon);

/* To be called each second, or more often. */
void cw_daemon_read_meters(struct cw_daemon *daemon);

/* The commands "events" and "history". */
int cw_daemon_list_events(struct cw_daemon *daemon, const json_t *request, json_t **reply,
			  struct cw_error *error);
int cw_daemon_show_history(struct cw_daemon *daemon, const json_t *request, json_t **reply,
			   struct cw_error *error);
