/* Passes BPF's cgroup events to each listener on the main thread. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "kernel/bpf.h"

struct cw_cgroup_listener {
	void (*take)(const struct cw_cgroup_event *event, void *context);
	void (*missed)(void *context); /* events were lost, perhaps seconds ago; may be NULL */
	void *context;
	STAILQ_ENTRY(cw_cgroup_listener) link;
};

struct cw_cgroup_events;

/* Returns NULL for want of memory. */
struct cw_cgroup_events *cw_cgroup_events_new(struct event_base *base, struct cw_bpf *bpf);
void cw_cgroup_events_free(struct cw_cgroup_events **events);

/* Listeners are called in this order, and must last for as long as the event loop runs. */
void cw_cgroup_events_listen(struct cw_cgroup_events *events, struct cw_cgroup_listener *listener);

/* Dispatches the events that are waiting. A listener must not call this. */
void cw_cgroup_events_catch_up(struct cw_cgroup_events *events);
