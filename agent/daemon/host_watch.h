/* Keeps the host shield whole as the host makes cgroups and writes cpusets. */
#pragma once

#include "base/clock.h"
#include "shield/watch.h"
#include "source/cgroup_events.h"

struct cw_daemon;

struct cw_host_watch {
	struct cw_cgroup_listener listener;
	struct cw_shield_watch files;
	struct event *written, *timer;
	struct cw_rate rate;
	bool has_new_cgroups; /* since the last pass */
};

#define CW_HOST_WATCH_OFF                                                                          \
	{                                                                                          \
		.files.writes = CW_WRITE_WATCH_OFF                                                 \
	}

/* Returns 0 or -ENOMEM. */
int cw_daemon_watch_host(struct cw_daemon *daemon);
void cw_host_watch_stop(struct cw_host_watch *watch);
