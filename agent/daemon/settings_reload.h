/* Takes up new settings while the agent runs, and holds on to the last good ones. */
#pragma once

#include "settings/watch.h"

struct cw_daemon;

struct cw_settings_reload {
	struct cw_settings_watch watch;
	json_t *gathered;      /* the settings in force */
	struct cw_error fault; /* why newer settings are not in force; else empty */
	uint64_t reported_ns;
};

/* Call this once the agent is ready, because only then are its settings known to be good. */
void cw_daemon_start_settings_reload(struct cw_daemon *daemon);
void cw_settings_reload_stop(struct cw_settings_reload *reload);

/* For each tick. */
void cw_daemon_follow_settings(struct cw_daemon *daemon);
