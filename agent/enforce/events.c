#include "enforce/events.h"

#include "base/events.h"
#include "base/log.h"
#include "cgroup/private_mount.h"
#include "enforce/ancestor.h"
#include "enforce/incident.h"
#include "enforce/original.h"
#include "enforce/queue.h"
#include "enforce/thread_events.h"
#include "enforce/violation.h"
#include "enforce/watch.h"

#define MUTE_NS (100 * CW_MILLISECOND)

static void mute(struct cw_ancestor *ancestor, struct cw_container *victim)
{
	struct event *timer = ancestor->enforcer->unmute_timer;

	cw_ancestor_mute(ancestor);
	if (!evtimer_pending(timer, NULL))
		(void)event_add(timer, CW_TIMEVAL(MUTE_NS));
	cw_container_count_conflict(victim);
}

static void ancestor_written(struct cw_ancestor *ancestor, pid_t rival)
{
	struct cw_container *container, *victim = NULL;

	TAILQ_FOREACH(container, &ancestor->enforcer->containers, link) {
		if (!cw_ancestor_is_above(ancestor, container))
			continue;
		container->rival = rival;
		cw_container_enqueue(container);
		if (!victim || cw_target_is_owner(&container->target))
			victim = container;
	}
	if (victim && !cw_answer_is_due(&ancestor->rate))
		mute(ancestor, victim);
}

/* The watches are set before the queue runs, so no write can fall between the two. */
static CW_CALLBACK(unmute, context)
{
	struct cw_enforcer *enforcer = context;
	struct cw_container *container;
	struct cw_error error;

	TAILQ_FOREACH(container, &enforcer->containers, link)
		for (struct cw_ancestor *each = container->parent; each; each = each->parent)
			if (each->is_muted)
				cw_container_enqueue(container);
	TAILQ_FOREACH(container, &enforcer->containers, link)
		for (struct cw_ancestor *each = container->parent; each; each = each->parent)
			if (each->is_muted && cw_ancestor_watch(each, &error) < 0)
				cw_log_debug("%s", error.message);
}

static void container_written(struct cw_container *container, enum cw_file_id id, pid_t writer)
{
	struct cw_error logged;

	cw_original_note_write(container, id, writer);
	container->rival = cw_watched_file_rival(&container->files[id]);
	if (cw_container_charge(container))
		(void)cw_container_reconcile(container, &logged);
}

static void answer_write(struct cw_watched_file *file, pid_t writer)
{
	struct cw_container *container;
	struct cw_ancestor *ancestor;
	enum cw_file_id id = cw_watch_identify(file, &container, &ancestor);

	if (container)
		container_written(container, id, writer);
	else
		ancestor_written(ancestor, cw_watched_file_rival(file));
}

static void take_writes(struct cw_enforcer *enforcer)
{
	cw_incident_seek_writer(enforcer);
	enforcer->write_batches++;
	if (enforcer->watch.fd >= 0 && !cw_write_watch_dispatch(&enforcer->watch, answer_write))
		cw_enqueue_all(enforcer);
	cw_enforcer_take_due_writes_soon(enforcer);
}

static void take_violations(struct cw_enforcer *enforcer)
{
	(void)cw_bpf_ring_read(enforcer->config.bpf, CW_RING_VIOLATIONS, cw_answer_violation,
			       enforcer);
	if (cw_bpf_wants_scan(enforcer->config.bpf))
		cw_scan_later(enforcer);
}

bool cw_events_take_threads(struct cw_enforcer *enforcer)
{
	struct cw_bpf *bpf = enforcer->config.bpf;
	bool has_more = cw_bpf_ring_read(bpf, CW_RING_THREADS, cw_answer_thread_event, enforcer);
	uint64_t lost = cw_bpf_thread_events_lost(bpf);

	if (!has_more && CW_TAKE(enforcer->thread_events_lost, lost) != lost) {
		cw_threads_doubt_all(enforcer);
		cw_scan_later(enforcer);
	}
	return has_more;
}

static CW_CALLBACK(on_threads, enforcer)
{
	(void)cw_events_take_threads(enforcer);
}

void cw_events_take(struct cw_enforcer *enforcer)
{
	take_writes(enforcer);
	take_violations(enforcer);
}

static CW_CALLBACK(on_writes, enforcer)
{
	take_writes(enforcer);
}

static CW_CALLBACK(on_violations, enforcer)
{
	take_violations(enforcer);
}

static CW_CALLBACK(sweep, context)
{
	struct cw_enforcer *enforcer = context;

	enforcer->counters.sweeps++;
	cw_enqueue_all(enforcer);
}

int cw_events_start(struct cw_enforcer *enforcer, struct event_base *base)
{
	int ring_fd = cw_bpf_ring_fd(enforcer->config.bpf, CW_RING_VIOLATIONS);
	struct cw_error error;

	if (enforcer->config.watch_writes && cw_write_watch_start(&enforcer->watch, &error) < 0)
		cw_log_warning("%s; the sweep will have to find them", error.message);
	if (enforcer->watch.fd >= 0) {
		cw_write_watch_ignore_mount(&enforcer->watch,
					    cw_private_mount_open(enforcer->config.hierarchy));
		enforcer->watch_event =
			cw_event_on_readable(base, enforcer->watch.fd, on_writes, enforcer);
		enforcer->due_timer = evtimer_new(base, on_writes, enforcer);
		if (!enforcer->watch_event || !enforcer->due_timer)
			return -ENOMEM;
	}
	enforcer->violation_event = cw_event_on_readable(base, ring_fd, on_violations, enforcer);
	enforcer->thread_event = cw_event_on_readable(
		base, cw_bpf_ring_fd(enforcer->config.bpf, CW_RING_THREADS), on_threads, enforcer);
	enforcer->sweep_timer = cw_event_every(base, enforcer->config.period_ns, sweep, enforcer);
	enforcer->unmute_timer = evtimer_new(base, unmute, enforcer);
	return enforcer->violation_event && enforcer->thread_event && enforcer->sweep_timer &&
			       enforcer->unmute_timer
		       ? 0
		       : -ENOMEM;
}

void cw_events_stop(struct cw_enforcer *enforcer)
{
	cw_event_free(&enforcer->violation_event);
	cw_event_free(&enforcer->thread_event);
	cw_event_free(&enforcer->watch_event);
	cw_event_free(&enforcer->due_timer);
	cw_event_free(&enforcer->sweep_timer);
	cw_event_free(&enforcer->unmute_timer);
	cw_write_watch_stop(&enforcer->watch);
}
