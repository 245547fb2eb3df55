/* Decides when each container is looked at: on an event, from a queue, or by the sweep. */
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/events.h"
#include "base/log.h"
#include "enforce/internal.h"

/* About 50 µs of reading, which is all that a repair can have to wait for. */
#define LOOKS_PER_TURN 8

#define FIRST_RETRY_NS (10 * CW_MILLISECOND)
#define LAST_RETRY_NS (5 * CW_SECOND)

/* What one container's events may cost: past the burst, 500 answers a second. */
#define ANSWER_BURST 1000
#define ANSWER_INTERVAL_NS (2 * CW_MILLISECOND)

void cw_look_never(struct cw_container *container)
{
	if (container->queue)
		TAILQ_REMOVE(container->queue, container, queue_link);
	container->queue = NULL;
}

static void enqueue(struct cw_container *container, struct cw_container_list *queue)
{
	if (container->queue == queue)
		return;
	cw_look_never(container);
	TAILQ_INSERT_TAIL(queue, container, queue_link);
	container->queue = queue;
}

static void run_queue_soon(struct cw_enforcer *enforcer)
{
	(void)event_add(enforcer->dirty_timer, CW_TIMEVAL(0));
}

void cw_look_soon(struct cw_container *container)
{
	enqueue(container, &container->enforcer->dirty);
	run_queue_soon(container->enforcer);
}

void cw_look_later(struct cw_container *container)
{
	struct cw_enforcer *enforcer = container->enforcer;
	bool is_news = !container->failing && enforcer->retry_ns > FIRST_RETRY_NS;

	enqueue(container, &enforcer->deferred);
	if (is_news)
		enforcer->retry_ns = FIRST_RETRY_NS;
	if (is_news || !evtimer_pending(enforcer->retry_timer, NULL))
		(void)event_add(enforcer->retry_timer, CW_TIMEVAL(enforcer->retry_ns));
}

int cw_look_now(struct cw_container *container)
{
	int r;

	cw_look_never(container);
	r = cw_reconcile(container);
	/* -EAGAIN asks for another look. A cgroup that is gone is its source's to report. */
	if (r < 0 && !cw_cgroup_is_gone(r))
		cw_look_later(container);
	if (r < 0 && !cw_cgroup_is_gone(r) && r != -EAGAIN) {
		container->enforcer->counters.write_errors++;
		if (!container->failing)
			cw_log_warning("%s: cannot apply CPUs %s to %s: %s; will keep trying",
				       CW_FULL_NAME(&container->info.identity),
				       CW_CPULIST(&container->wanted), container->info.cgroup,
				       cw_explain_write_error(r));
	}
	container->failing = r < 0 && !cw_cgroup_is_gone(r);
	return r == -EAGAIN ? 0 : r;
}

bool cw_may_answer(struct cw_container *container)
{
	struct cw_enforcer *enforcer = container->enforcer;
	uint64_t now = cw_now();

	if (cw_rate_allows(&container->rate, now, ANSWER_INTERVAL_NS, ANSWER_BURST))
		return true;
	if (container->queue == &enforcer->deferred)
		return false;

	/* With its files closed, a rival's writes do not even wake us. */
	cw_container_close_files(container);
	cw_look_later(container);
	enforcer->scan_wanted = true;
	if (container->conflicts++ % ANSWER_BURST == 0) {
		struct cw_incident incident = cw_incident_about(container, CW_KIND_CONFLICT, now);

		incident.writer = container->writer;
		cw_incident_leave(&incident, "repairs go on at a limited rate");
		cw_incident_raise(enforcer, &incident, false);
	}
	return false;
}

/* After the queue, so that a wrong cpuset is reported as drift and not once for each thread. */
void cw_request_scan(struct cw_enforcer *enforcer)
{
	enforcer->scan_wanted = true;
	run_queue_soon(enforcer);
}

static CW_CALLBACK(run_queue, context)
{
	struct cw_enforcer *enforcer = context;

	for (int i = 0; i < LOOKS_PER_TURN && !TAILQ_EMPTY(&enforcer->dirty); i++)
		(void)cw_look_now(TAILQ_FIRST(&enforcer->dirty));
	if (!TAILQ_EMPTY(&enforcer->dirty))
		run_queue_soon(enforcer);
	else if (CW_TAKE(enforcer->scan_wanted, false))
		(void)eventfd_write(enforcer->config.scan_fd, 1);
}

static CW_CALLBACK(retry, context)
{
	struct cw_enforcer *enforcer = context;

	if (enforcer->retry_ns < LAST_RETRY_NS)
		enforcer->retry_ns *= 2;
	cw_check_online(enforcer);
	while (!TAILQ_EMPTY(&enforcer->deferred))
		cw_look_soon(TAILQ_FIRST(&enforcer->deferred));
}

void cw_look_at_everything(struct cw_enforcer *enforcer)
{
	struct cw_container *container;

	/* After a pause, sharers must leave the CPUs that owners are to gain. */
	for (int owners = 0; owners <= 1; owners++)
		TAILQ_FOREACH(container, &enforcer->containers, link)
			if (container->exclusive == owners)
				cw_look_soon(container);
	cw_request_scan(enforcer);
}

static CW_CALLBACK(sweep, context)
{
	struct cw_enforcer *enforcer = context;

	if (!enforcer->synced)
		return;
	enforcer->counters.sweeps++;
	cw_check_online(enforcer);
	cw_write_fences(enforcer);
	cw_look_at_everything(enforcer);
}

static void take_writes(struct cw_enforcer *enforcer)
{
	if (enforcer->watch.fd >= 0 && !cw_watch_dispatch(&enforcer->watch))
		cw_look_at_everything(enforcer);
}

static void take_sightings(struct cw_enforcer *enforcer)
{
	(void)cw_bpf_ring_read(enforcer->config.bpf, CW_RING_SIGHTINGS, cw_answer_sighting,
			       enforcer);
}

void cw_take_events(struct cw_enforcer *enforcer)
{
	take_writes(enforcer);
	take_sightings(enforcer);
}

static CW_CALLBACK(on_writes, enforcer)
{
	take_writes(enforcer);
}

static CW_CALLBACK(on_sightings, enforcer)
{
	take_sightings(enforcer);
}

static CW_CALLBACK(stop_holding, enforcer)
{
	cw_incident_release_held(enforcer);
}

static bool add_events(struct cw_enforcer *enforcer, struct event_base *base)
{
	int ring_fd = cw_bpf_ring_fd(enforcer->config.bpf, CW_RING_SIGHTINGS);

	if (enforcer->watch.fd >= 0) {
		enforcer->watch_event =
			cw_event_on_readable(base, enforcer->watch.fd, on_writes, enforcer);
		if (!enforcer->watch_event)
			return false;
	}
	enforcer->sighting_event = cw_event_on_readable(base, ring_fd, on_sightings, enforcer);
	enforcer->sweep_timer = cw_event_every(base, enforcer->config.period_ns, sweep, enforcer);
	/* These keep the default, background, priority. */
	enforcer->dirty_timer = evtimer_new(base, run_queue, enforcer);
	enforcer->retry_timer = evtimer_new(base, retry, enforcer);
	enforcer->hold_timer = evtimer_new(base, stop_holding, enforcer);
	return enforcer->sighting_event && enforcer->sweep_timer && enforcer->dirty_timer &&
	       enforcer->retry_timer && enforcer->hold_timer;
}

int cw_enforcer_new(struct event_base *base, const struct cw_enforcer_config *config,
		    struct cw_enforcer **result, struct cw_error *error)
{
	CW_AUTO(cw_enforcer_free) struct cw_enforcer *enforcer = malloc(sizeof(*enforcer));

	if (!enforcer)
		return cw_fail_oom(error);
	*enforcer = (struct cw_enforcer){
		.config = *config,
		.watch = CW_WATCH_OFF,
		.online = cw_ledger_topology(config->ledger)->online,
		.cpus = calloc(CW_MAX_CPUS, sizeof(*enforcer->cpus)),
		.retry_ns = FIRST_RETRY_NS,
	};
	TAILQ_INIT(&enforcer->containers);
	TAILQ_INIT(&enforcer->dirty);
	TAILQ_INIT(&enforcer->deferred);

	if (config->watch_writes && cw_watch_start(&enforcer->watch, error) < 0)
		cw_log_warning("%s; the sweep will have to find them", error->message);
	if (!enforcer->cpus || cw_list_unclaimed(enforcer) < 0 || !add_events(enforcer, base))
		return cw_fail_oom(error);
	*result = CW_TAKE_PTR(enforcer);
	return 0;
}

void cw_enforcer_free(struct cw_enforcer **pointer)
{
	struct cw_enforcer *enforcer = *pointer;

	if (!enforcer)
		return;
	cw_tailq_foreach_safe(container, &enforcer->containers, link)
		cw_container_untrack(&container);
	cw_event_free(&enforcer->sighting_event);
	cw_event_free(&enforcer->watch_event);
	cw_event_free(&enforcer->dirty_timer);
	cw_event_free(&enforcer->retry_timer);
	cw_event_free(&enforcer->sweep_timer);
	cw_event_free(&enforcer->hold_timer);
	cw_incident_release_held(enforcer);
	cw_watch_stop(&enforcer->watch);
	free(enforcer->unclaimed);
	free(enforcer->cpus);
	cw_free(pointer);
}
