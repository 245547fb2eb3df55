/* Brings each cgroup that the host makes under the host shield, where no parent does. */
#pragma once

#include "source/cgroup_events.h"

struct cw_daemon;

/* { 0 } is off. */
struct cw_new_cgroups {
	struct cw_cgroup_listener listener;
	struct event *timer;
	bool has_any; /* since the last pass */
};

int cw_daemon_watch_new_cgroups(struct cw_daemon *daemon);
