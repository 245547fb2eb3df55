#include "enforce/reconcile.h"

#include <assert.h>

#include "enforce/container.h"
#include "enforce/incident.h"
#include "enforce/loop.h"
#include "enforce/slow_write.h"

static const struct cw_property_ops *const rows[] = {
	[CW_PROPERTY_THREADS] = &cw_threads_ops, [CW_PROPERTY_PARTITION] = &cw_partition_ops,
	[CW_PROPERTY_CPUSET] = &cw_cpuset_ops,   [CW_PROPERTY_MEMS] = &cw_mems_ops,
	[CW_PROPERTY_QUOTA] = &cw_quota_ops,
};

_Static_assert(CW_ARRAY_SIZE(rows) == CW_PROPERTY_COUNT, "each property needs a row");

/* One property of one container, while it is reconciled. */
struct subject {
	struct cw_container *container;
	const struct cw_property_ops *row;
	struct cw_drift *drift;
	struct cw_look look;
};

static bool is_expected(const struct cw_drift *drift)
{
	return drift->state == CW_DRIFT_PENDING || drift->state == CW_DRIFT_STARTING;
}

static bool is_innocent(struct subject *subject)
{
	const struct cw_property_ops *row = subject->row;

	return !row->describe ||
	       (row->is_innocent && row->is_innocent(subject->container, &subject->look));
}

/* Call this before the repair, which would hide the cause. */
static const struct cw_watched_file *find_cause(const struct subject *subject)
{
	return subject->row->find_cause
		       ? subject->row->find_cause(subject->container, &subject->look)
		       : NULL;
}

static void begin_drift(struct subject *subject)
{
	const struct cw_watched_file *file = find_cause(subject);
	struct cw_drift *drift = subject->drift;

	drift->cause = (struct cw_cause_of_drift){ file ? file->key : 0, drift->looked };
	drift->is_uncounted = subject->row->share_drift &&
			      subject->row->share_drift(subject->container, &subject->look);
	drift->kinds_counted = drift->is_uncounted ? ~0U : 0;
	drift->kinds_unrepaired = 0;
}

static struct cw_incident describe_drift(const struct subject *subject, uint64_t noticed_ns)
{
	const struct cw_container *container = subject->container;
	struct cw_incident incident = cw_incident_about(container, CW_KIND_DRIFT, noticed_ns);

	subject->row->describe(container, &subject->look, &incident);
	cw_incident_find_victim(container->enforcer, &incident);
	return incident;
}

static void account_for_repair(struct subject *subject, int result, const struct cw_error *error)
{
	struct cw_drift *drift = subject->drift;
	bool is_known = cw_drift_is_known(drift);
	struct cw_incident incident;

	/* A failed attempt counts towards the latency; time spent paused does not. */
	if (drift->state != CW_DRIFT_REPAIRING)
		drift->noticed_ns = subject->look.noticed_ns;
	incident = describe_drift(subject, drift->noticed_ns);
	cw_incident_set_result(&incident, result, error);
	drift->found = incident.found;
	if (result < 0)
		drift->state = CW_DRIFT_REPAIRING;
	else
		drift->repaired_ns = incident.noticed_ns + incident.duration_ns;

	if (!is_known)
		cw_incident_raise_drift(subject->container->enforcer, &incident, &drift->cause,
					!drift->is_uncounted);
	else if (result == 0)
		cw_incident_raise_drift_repair(subject->container->enforcer, drift, &incident);
}

static int settle(struct subject *subject, struct cw_error *error)
{
	return subject->row->settle
		       ? subject->row->settle(subject->container, &subject->look, error)
		       : 0;
}

static int verify(struct subject *subject, struct cw_error *error)
{
	int r = settle(subject, error);

	subject->drift->state =
		subject->container->target.is_starting ? CW_DRIFT_STARTING : CW_DRIFT_VERIFIED;
	return r;
}

static int write_property(struct subject *subject, struct cw_error *error)
{
	int r = subject->row->write(subject->container, &subject->look, error);

	if (r == -EINPROGRESS) {
		subject->drift->slow->write = subject->row->write_slowly;
		subject->drift->slow->look = subject->look;
		return r;
	}
	if (subject->look.is_drift && !cw_cgroup_is_gone(r))
		account_for_repair(subject, r, error);
	if (r < 0)
		return r;
	subject->look.was_written = true;
	return verify(subject, error);
}

/*
 * Whether systemd (PID 1) may have written back an old value of ours. An unknown writer counts too,
 * because a write can be seen before fanotify names its writer.
 */
static bool may_be_our_stale_write(struct subject *subject)
{
	struct cw_enforcer *enforcer = subject->container->enforcer;
	const _Atomic uint64_t *until_ns = enforcer->config.stale_writes_until_ns;
	const struct cw_watched_file *file;
	pid_t writer;

	if (!until_ns || cw_now() >= *until_ns)
		return false;
	file = find_cause(subject);
	writer = cw_write_watch_sole_writer(&enforcer->watch, file ? file->key : 0,
					    subject->drift->looked);
	cw_enforcer_take_due_writes_soon(enforcer);
	return writer <= 1;
}

static int correct(struct subject *subject, struct cw_error *error)
{
	subject->look.is_drift =
		!is_expected(subject->drift) && !is_innocent(subject) &&
		(cw_drift_is_known(subject->drift) || !may_be_our_stale_write(subject));
	if (subject->look.is_drift && !cw_drift_is_known(subject->drift))
		begin_drift(subject);
	return write_property(subject, error);
}

/* Each difference is reported once, however long it stays. */
static void report_drift(struct subject *subject)
{
	struct cw_incident incident = describe_drift(subject, subject->look.noticed_ns);
	struct cw_drift *drift = subject->drift;
	bool is_known = cw_drift_is_known(drift) && cw_cpuset_equal(&incident.found, &drift->found);

	drift->state = CW_DRIFT_DRIFTED;
	if (is_known)
		return;
	begin_drift(subject);
	drift->found = incident.found;
	cw_incident_set_reported(&incident, subject->row->cure);
	cw_incident_raise_drift(subject->container->enforcer, &incident, &drift->cause,
				!drift->is_uncounted);
}

/*
 * For modes that do not write. A difference is drift, unless it is a change that is still to be
 * made.
 */
static int only_report(struct subject *subject, struct cw_error *error)
{
	const struct cw_container *container = subject->container;
	struct cw_drift *drift = subject->drift;

	if ((cw_container_is_left_as_found(container) || container->target.may_lag) &&
	    is_expected(drift))
		drift->state = CW_DRIFT_POSTPONED;
	subject->look.is_drift = !is_innocent(subject);
	if (subject->look.is_drift)
		report_drift(subject);
	return drift->state == CW_DRIFT_POSTPONED ? 0 : settle(subject, error);
}

static int read_and_act(struct subject *subject, struct cw_error *error)
{
	struct cw_container *container = subject->container;
	struct cw_look *look = &subject->look;
	int r;

	look->noticed_ns = cw_now();
	r = subject->row->read(container, look, error);
	if (r < 0 || look->finding == CW_FOUND_NOT_OURS)
		return r;
	if (look->finding == CW_FOUND_RIGHT)
		return verify(subject, error);
	if (subject->row->must_wait && subject->row->must_wait(container, look))
		return -ESTALE;
	return cw_enforcer_may_write(container->enforcer) ? correct(subject, error)
							  : only_report(subject, error);
}

static int look_and_act(struct subject *subject, struct cw_error *error)
{
	const struct cw_write_watch *watch = &subject->container->enforcer->watch;
	uint64_t writes = watch->now.writes;
	int r = read_and_act(subject, error);

	/*
	 * The check covers the files that it opened, but not writes that were reported after it
	 * began.
	 */
	if (r != -ESTALE)
		subject->drift->looked = (struct cw_write_mark){ writes, watch->now.opens };
	return r;
}

static int resume(struct subject *subject, struct cw_error *error)
{
	const struct cw_slow_write *slow = subject->drift->slow;
	bool holds = !slow->is_outdated && cw_enforcer_may_write(subject->container->enforcer);

	if (!slow->is_done)
		return -EINPROGRESS;
	if (holds) {
		subject->look = slow->look;
		subject->look.has_slow_result = true;
		subject->look.slow_result = slow->result;
	}
	cw_slow_write_free(&subject->drift->slow);
	return holds ? write_property(subject, error) : look_and_act(subject, error);
}

static int reconcile_property(struct cw_container *container, enum cw_property_id id,
			      struct cw_error *error)
{
	struct subject subject = { container, rows[id], &container->drift[id], { .property = id } };
	int r = subject.drift->slow ? resume(&subject, error) : look_and_act(&subject, error);

	subject.drift->is_shared &= r == -ESTALE;
	/* The container is reconciled again when the worker finishes. */
	return r == -EINPROGRESS && rows[id]->is_optional ? 0 : r;
}

static int reconcile_all(struct cw_container *container, struct cw_error *error)
{
	int results[CW_PROPERTY_COUNT], put_off = 0;

	for (enum cw_property_id id = 0; id < CW_PROPERTY_COUNT; id++) {
		results[id] = reconcile_property(container, id, error);
		if (results[id] == -ESTALE || (results[id] < 0 && !rows[id]->is_optional))
			return results[id];
	}
	for (enum cw_property_id id = 0; id < CW_PROPERTY_COUNT; id++) {
		int r = results[id];

		/* A later row may have brought the controller back. */
		if (cw_cgroup_is_gone(r))
			r = reconcile_property(container, id, error);
		if (r < 0)
			put_off = cw_reconcile_failed(r) && !cw_cgroup_is_gone(r) ? -EAGAIN : r;
	}
	return put_off;
}

int cw_reconcile(struct cw_container *container, struct cw_error *error)
{
	int r;

	assert(cw_loop_is_current(container->enforcer->loop));
	r = reconcile_all(container, error);
	if (r != -EINPROGRESS)
		container->rival = 0;
	return r;
}

bool cw_property_needs_worker(enum cw_property_id id)
{
	return rows[id]->write_slowly;
}
