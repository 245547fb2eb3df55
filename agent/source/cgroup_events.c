#include "source/cgroup_events.h"

#include "base/events.h"

#define CATCH_UP_BATCHES 64

struct cw_cgroup_events {
	struct cw_bpf *bpf;
	struct event *ring_event;
	uint64_t dropped;
	STAILQ_HEAD(, cw_cgroup_listener) listeners;
};

static void hand_on(const void *record, void *context)
{
	const struct cw_cgroup_events *events = context;
	const struct cw_cgroup_listener *listener;

	STAILQ_FOREACH(listener, &events->listeners, link)
		listener->take(record, listener->context);
}

static CW_CALLBACK(on_readable, context)
{
	struct cw_cgroup_events *events = context;
	const struct cw_cgroup_listener *listener;
	struct cw_bpf_counters counters;

	(void)cw_bpf_ring_read(events->bpf, CW_RING_CGROUP_EVENTS, hand_on, events);
	if (cw_bpf_read_counters(events->bpf, &counters) < 0 ||
	    counters.cgroup_events_dropped == events->dropped)
		return;
	events->dropped = counters.cgroup_events_dropped;
	STAILQ_FOREACH(listener, &events->listeners, link)
		if (listener->missed)
			listener->missed(listener->context);
}

void cw_cgroup_events_catch_up(struct cw_cgroup_events *events)
{
	for (int batch = 0; batch < CATCH_UP_BATCHES; batch++)
		if (!cw_bpf_ring_read(events->bpf, CW_RING_CGROUP_EVENTS, hand_on, events))
			break;
}

void cw_cgroup_events_listen(struct cw_cgroup_events *events, struct cw_cgroup_listener *listener)
{
	STAILQ_INSERT_TAIL(&events->listeners, listener, link);
}

struct cw_cgroup_events *cw_cgroup_events_new(struct event_base *base, struct cw_bpf *bpf)
{
	CW_AUTO_FREE struct cw_cgroup_events *events = calloc(1, sizeof(*events));

	if (!events)
		return NULL;
	events->bpf = bpf;
	STAILQ_INIT(&events->listeners);
	events->ring_event = cw_event_on_readable(base, cw_bpf_ring_fd(bpf, CW_RING_CGROUP_EVENTS),
						  on_readable, events);
	return events->ring_event ? CW_TAKE_PTR(events) : NULL;
}

void cw_cgroup_events_free(struct cw_cgroup_events **events)
{
	if (*events)
		cw_event_free(&(*events)->ring_event);
	cw_free(events);
}
