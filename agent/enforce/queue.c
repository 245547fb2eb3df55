#include "enforce/queue.h"

#include "base/events.h"
#include "base/log.h"
#include "enforce/container.h"
#include "enforce/incident.h"
#include "enforce/reconcile.h"
#include "enforce/slow_write.h"

/* About 50 µs of reading, which is all that a repair can have to wait for. */
#define CONTAINERS_PER_TURN 8

#define FIRST_RETRY_NS (10 * CW_MILLISECOND)
#define LONGEST_RETRY_NS (5 * CW_SECOND)

void cw_container_dequeue(struct cw_container *container)
{
	if (container->queue)
		TAILQ_REMOVE(container->queue, container, queue_link);
	container->queue = NULL;
}

static void put_in(struct cw_container *container, struct cw_container_list *queue)
{
	if (container->queue == queue)
		return;
	cw_container_dequeue(container);
	TAILQ_INSERT_TAIL(queue, container, queue_link);
	container->queue = queue;
}

static void run_queue_soon(struct cw_enforcer *enforcer)
{
	(void)event_add(enforcer->dirty_timer, CW_TIMEVAL(0));
}

void cw_container_enqueue(struct cw_container *container)
{
	put_in(container, &container->enforcer->dirty);
	run_queue_soon(container->enforcer);
}

/*
 * All deferred containers share one timer. A new failure resets its back-off, so that a container
 * which has long been failing does not delay the others' retries.
 */
static void retry_later(struct cw_container *container)
{
	struct cw_enforcer *enforcer = container->enforcer;
	struct cw_retry *retry = &enforcer->retry;

	put_in(container, &enforcer->deferred);
	if (container->result == 0 &&
	    (!cw_retry_is_due(retry) || retry->backoff.last_ns > FIRST_RETRY_NS)) {
		cw_retry_cancel(retry);
		(void)cw_retry_succeeded(retry);
	}
	cw_retry_later(retry);
}

static void on_slow_write_done(struct cw_job *job)
{
	struct cw_slow_write *slow = cw_container_of(job, struct cw_slow_write, job);
	struct cw_container *container = slow->container;
	struct cw_error logged;

	slow->is_done = true;
	if (container)
		(void)cw_container_reconcile(container, &logged);
	else
		cw_slow_write_free(&slow);
}

static void post_slow_writes(struct cw_container *container)
{
	for (int id = 0; id < CW_PROPERTY_COUNT; id++) {
		struct cw_slow_write *slow = container->drift[id].slow;

		if (!slow || CW_TAKE(slow->is_posted, true))
			continue;
		slow->job.done = on_slow_write_done;
		cw_worker_post(container->enforcer->workers[id], &slow->job);
	}
}

static bool has_slow_result(const struct cw_container *container)
{
	for (int id = 0; id < CW_PROPERTY_COUNT; id++)
		if (container->drift[id].slow && container->drift[id].slow->is_done)
			return true;
	return false;
}

int cw_container_reconcile(struct cw_container *container, struct cw_error *error)
{
	bool resumes = has_slow_result(container);
	int r;

	cw_container_dequeue(container);
	if (container->is_awaited)
		return -EINPROGRESS;
	r = cw_reconcile(container, error);
	post_slow_writes(container);
	if (r == -EINPROGRESS)
		return r;
	/* The reconcile resumed from an old read, and missed any writes since then. Check again. */
	if (r == 0 && resumes)
		cw_container_enqueue(container);
	if (r == 0 && container->was_emptied && CW_TAKE(container->needs_scan, false))
		cw_scan_later(container->enforcer);
	/* A removed cgroup is no failure here: the source that found it reports its end. */
	if (r == 0 || cw_cgroup_is_gone(r)) {
		container->result = 0;
		return r;
	}
	retry_later(container);
	if (cw_reconcile_failed(r)) {
		container->enforcer->counters.write_errors++;
		if (!cw_reconcile_failed(container->result))
			cw_log_warning("%s: cannot apply CPUs %s: %s; will keep trying",
				       CW_NAME_OF(container), CW_CPULIST(&container->wanted),
				       error->message);
	}
	container->result = r;
	return r;
}

bool cw_container_charge(struct cw_container *container)
{
	struct cw_enforcer *enforcer = container->enforcer;

	if (cw_answer_is_due(&container->rate))
		return true;
	enforcer->scan_wanted = true;
	if (container->queue == &enforcer->deferred)
		return false;

	/* With the container's files closed, further writes to them do not even wake the loop. */
	cw_container_close_files(container);
	retry_later(container);
	cw_container_count_conflict(container);
	return false;
}

static CW_CALLBACK(on_scan_due, enforcer)
{
	cw_enqueue_scan(enforcer);
}

void cw_enqueue_all(struct cw_enforcer *enforcer)
{
	struct cw_container *container;

	/* Until the first change, tasks of containers yet to be tracked would look escaped. */
	if (cw_cpuset_is_empty(&enforcer->pools.online))
		return;
	/* After a pause, sharers must leave the CPUs that owners are to gain. */
	for (int owners = 0; owners <= 1; owners++)
		TAILQ_FOREACH(container, &enforcer->containers, link)
			if (cw_target_is_owner(&container->target) == owners)
				cw_container_enqueue(container);
	cw_enqueue_scan(enforcer);
}

/*
 * After a pause, the worker may still be moving a sharer off the CPUs that this owner is to gain.
 */
static bool must_wait_for_sharers(const struct cw_container *container)
{
	const struct cw_container *other;

	if (cw_container_state(container) != CW_DRIFT_POSTPONED ||
	    !cw_target_is_owner(&container->target))
		return false;
	TAILQ_FOREACH(other, &container->enforcer->containers, link)
		if (cw_container_is_moving(other) && !cw_target_is_owner(&other->target))
			return true;
	return false;
}

static CW_CALLBACK(run_queue, context)
{
	struct cw_enforcer *enforcer = context;
	struct cw_error logged;

	for (int i = 0; i < CONTAINERS_PER_TURN && !TAILQ_EMPTY(&enforcer->dirty); i++) {
		struct cw_container *container = TAILQ_FIRST(&enforcer->dirty);

		if (must_wait_for_sharers(container))
			retry_later(container);
		else
			(void)cw_container_reconcile(container, &logged);
	}
	if (!TAILQ_EMPTY(&enforcer->dirty))
		run_queue_soon(enforcer);
	else if (CW_TAKE(enforcer->scan_wanted, false))
		cw_request_scan(enforcer);
}

static CW_CALLBACK(on_retry, context)
{
	struct cw_enforcer *enforcer = context;

	while (!TAILQ_EMPTY(&enforcer->deferred))
		cw_container_enqueue(TAILQ_FIRST(&enforcer->deferred));
}

int cw_queue_start(struct cw_enforcer *enforcer, struct event_base *base)
{
	const struct cw_backoff backoff = CW_BACKOFF(FIRST_RETRY_NS, LONGEST_RETRY_NS);

	TAILQ_INIT(&enforcer->dirty);
	TAILQ_INIT(&enforcer->deferred);
	enforcer->dirty_timer = evtimer_new(base, run_queue, enforcer);
	if (!enforcer->dirty_timer)
		return -ENOMEM;
	return cw_retry_init(&enforcer->retry, base, backoff, on_retry, enforcer)
		       ?: cw_retry_init(&enforcer->scan, base, backoff, on_scan_due, enforcer);
}

void cw_queue_stop(struct cw_enforcer *enforcer)
{
	cw_event_free(&enforcer->dirty_timer);
	cw_retry_clear(&enforcer->retry);
	cw_retry_clear(&enforcer->scan);
}
