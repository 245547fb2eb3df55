#include "enforce/pace.h"

#include "enforce/incident.h"

/*
 * A request that comes this soon after the last scan is assumed to result from that scan, so the
 * delay keeps growing.
 */
#define SCAN_NS (500 * CW_MILLISECOND)

/* The rate limit on one cgroup's events: after the burst, 500 a second are handled. */
#define ANSWER_BURST 1000
#define ANSWER_INTERVAL_NS (2 * CW_MILLISECOND)

bool cw_answer_is_due(struct cw_rate *rate)
{
	return cw_rate_allows(rate, cw_now(), ANSWER_INTERVAL_NS, ANSWER_BURST);
}

void cw_container_count_conflict(struct cw_container *container)
{
	struct cw_incident incident;

	if (container->conflicts++ % ANSWER_BURST)
		return;
	incident = cw_incident_about(container, CW_KIND_CONFLICT, cw_now());
	incident.writer = container->rival;
	incident.written_by_ns = incident.noticed_ns;
	cw_incident_set_reported(&incident, "repairs go on at a limited rate");
	cw_incident_raise(container->enforcer, &incident);
}

void cw_request_scan(const struct cw_enforcer *enforcer)
{
	(void)!write(enforcer->config.scan_fd, "", 1);
}

/*
 * The scan waits for the queue to empty, so that a wrong cpuset is reported once as drift, and not
 * once for each thread.
 */
void cw_enqueue_scan(struct cw_enforcer *enforcer)
{
	enforcer->scan_wanted = true;
	(void)event_add(enforcer->dirty_timer, CW_TIMEVAL(0));
}

void cw_scan_later(struct cw_enforcer *enforcer)
{
	struct cw_retry *scan = &enforcer->scan;
	uint64_t now = cw_now();

	if (cw_retry_is_due(scan))
		return;
	if (now > enforcer->scan_due_ns + SCAN_NS)
		(void)cw_retry_succeeded(scan);
	cw_retry_later(scan);
	enforcer->scan_due_ns = now + scan->backoff.last_ns;
}
