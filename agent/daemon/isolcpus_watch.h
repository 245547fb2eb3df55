/* Finds the host's new tasks, so that isolcpus= holds for them as it would without us. */
#pragma once

#include <jansson.h>

#include "source/cgroup_events.h"

struct cw_daemon;

struct cw_isolcpus_watch {
	struct cw_cgroup_listener listener;
	struct event *timer;
	json_t *new_cgroups; /* the time of creation by path, oldest first */
};

/* Does nothing without isolcpus=. Returns 0 or -ENOMEM. */
int cw_daemon_watch_isolcpus(struct cw_daemon *daemon);
void cw_isolcpus_watch_stop(struct cw_isolcpus_watch *watch);
