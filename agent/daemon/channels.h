/* What the real-time thread leaves for the main thread. Neither end ever waits. */
#pragma once

#include <event2/event.h>

#include "base/error.h"
#include "model/incident.h"

enum cw_channel {
	CW_CHANNEL_LOG,
	CW_CHANNEL_INCIDENTS,
	CW_CHANNEL_REWRITES,
	CW_CHANNEL_SCAN,
	CW_CHANNEL_COUNT,
};

/* { 0 } is closed. */
struct cw_channels {
	int pipes[CW_CHANNEL_COUNT][2];
	struct event *events[CW_CHANNEL_COUNT];
	int count;                /* of those that are open */
	_Atomic uint64_t dropped; /* incidents of either thread that did not fit in the pipe */
	uint64_t dropped_logged;
};

/* Queues a main-thread incident behind the enforcer's, so that reporting it delays no reply. */
void cw_channels_post(struct cw_channels *channels, const struct cw_incident *incident);
/* Logs how many have found no room since the last call. */
void cw_channels_log_dropped(struct cw_channels *channels);
