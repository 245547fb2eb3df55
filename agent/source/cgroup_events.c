#include "source/cgroup_events.h"

#include "base/clock.h"
#include "base/events.h"
#include "base/retry.h"

#define CATCH_UP_BATCHES 64
/* Listeners answer a loss with a full scan, and any user who can make cgroups can cause losses. */
#define LOSS_BACKOFF CW_BACKOFF(10 * CW_MILLISECOND, 5 * CW_SECOND)

struct cw_cgroup_events {
	struct cw_bpf *bpf;
	struct event *ring_event;
	uint64_t dropped;
	struct cw_retry loss;
	uint64_t loss_told_ns;
	STAILQ_HEAD(, cw_cgroup_listener) listeners;
};

static void hand_on(const void *record, void *context)
{
	const struct cw_cgroup_events *events = context;
	const struct cw_cgroup_listener *listener;

	STAILQ_FOREACH(listener, &events->listeners, link)
		listener->take(record, listener->context);
}

static CW_CALLBACK(tell_of_loss, context)
{
	struct cw_cgroup_events *events = context;
	const struct cw_cgroup_listener *listener;

	STAILQ_FOREACH(listener, &events->listeners, link)
		if (listener->missed)
			listener->missed(listener->context);
	events->loss_told_ns = cw_now();
}

static void check_for_loss(struct cw_cgroup_events *events)
{
	struct cw_bpf_counters counters;

	if (cw_bpf_read_counters(events->bpf, &counters) < 0 ||
	    counters.cgroup_events_dropped == events->dropped)
		return;
	events->dropped = counters.cgroup_events_dropped;
	if (!cw_retry_is_due(&events->loss) &&
	    cw_now() - events->loss_told_ns > LOSS_BACKOFF.longest_ns)
		(void)cw_retry_succeeded(&events->loss);
	cw_retry_later(&events->loss);
}

static CW_CALLBACK(on_readable, context)
{
	struct cw_cgroup_events *events = context;

	(void)cw_bpf_ring_read(events->bpf, CW_RING_CGROUP_EVENTS, hand_on, events);
	check_for_loss(events);
}

void cw_cgroup_events_catch_up(struct cw_cgroup_events *events)
{
	int full_batches = 0;

	while (full_batches < CATCH_UP_BATCHES &&
	       cw_bpf_ring_read(events->bpf, CW_RING_CGROUP_EVENTS, hand_on, events))
		full_batches++;
	/* The ring may have overflowed, and now that it is empty no wake-up would notice. */
	if (full_batches)
		check_for_loss(events);
}

void cw_cgroup_events_listen(struct cw_cgroup_events *events, struct cw_cgroup_listener *listener)
{
	STAILQ_INSERT_TAIL(&events->listeners, listener, link);
}

struct cw_cgroup_events *cw_cgroup_events_new(struct event_base *base, struct cw_bpf *bpf)
{
	CW_AUTO(cw_cgroup_events_free) struct cw_cgroup_events *events = calloc(1, sizeof(*events));

	if (!events || cw_retry_init(&events->loss, base, LOSS_BACKOFF, tell_of_loss, events) < 0)
		return NULL;
	events->bpf = bpf;
	STAILQ_INIT(&events->listeners);
	events->ring_event = cw_event_on_readable(base, cw_bpf_ring_fd(bpf, CW_RING_CGROUP_EVENTS),
						  on_readable, events);
	return events->ring_event ? CW_TAKE_PTR(events) : NULL;
}

void cw_cgroup_events_free(struct cw_cgroup_events **events)
{
	if (!*events)
		return;
	cw_event_free(&(*events)->ring_event);
	cw_retry_clear(&(*events)->loss);
	cw_free(events);
}
