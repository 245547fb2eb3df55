#include "enforce/incident.h"

#include <limits.h>

#include "base/events.h"
#include "enforce/meter.h"

#define WRITER_WAIT_NS (100 * CW_MILLISECOND)

_Static_assert(sizeof(struct cw_incident) <= PIPE_BUF, "must reach the pipe whole or not at all");

struct cw_incident cw_incident_about(const struct cw_container *container, enum cw_kind kind,
				     uint64_t noticed_ns)
{
	struct cw_incident incident = { .kind = kind, .noticed_ns = noticed_ns, .cpu = -1 };

	if (!container)
		return incident;
	incident.container = cw_identity_unpack(container->identity);
	incident.wanted = container->wanted;
	if (cw_target_is_owner(&container->target))
		incident.victim = incident.container;
	return incident;
}

void cw_incident_name_thread(struct cw_incident *incident, const struct cw_violation *violation)
{
	incident->pid = (pid_t)violation->pid;
	incident->tid = (pid_t)violation->tid;
	memcpy(incident->command, violation->command, sizeof(incident->command) - 1);
}

void cw_incident_find_victim(const struct cw_enforcer *enforcer, struct cw_incident *incident)
{
	const struct cw_container *owner =
		incident->cpu >= 0 ? cw_owner_of(enforcer, incident->cpu) : NULL;

	if (incident->cpu < 0 && !incident->victim.name[0])
		cw_cpuset_foreach(cpu, &incident->found)
			owner = owner ?: cw_owner_of(enforcer, cpu);
	if (owner)
		incident->victim = cw_identity_unpack(owner->identity);
}

void cw_incident_set_result(struct cw_incident *incident, int result, const struct cw_error *error)
{
	incident->duration_ns = cw_now() - incident->noticed_ns;
	incident->outcome = result < 0 ? CW_OUTCOME_FAILED : CW_OUTCOME_REPAIRED;
	if (result < 0)
		(void)cw_text_copy(incident->detail, sizeof(incident->detail), error->message);
}

void cw_incident_pass_on(struct cw_enforcer *enforcer, const struct cw_incident *incident)
{
	if (write(enforcer->config.incident_fd, incident, sizeof(*incident)) < 0)
		(*enforcer->config.incidents_dropped)++;
}

static void release_held(struct cw_enforcer *enforcer)
{
	if (CW_TAKE(enforcer->is_holding, false))
		cw_incident_pass_on(enforcer, &enforcer->held);
}

static CW_CALLBACK(on_hold_over, enforcer)
{
	release_held(enforcer);
}

int cw_incidents_start(struct cw_enforcer *enforcer, struct event_base *base)
{
	enforcer->hold_timer = evtimer_new(base, on_hold_over, enforcer);
	return enforcer->hold_timer ? 0 : -ENOMEM;
}

void cw_incidents_stop(struct cw_enforcer *enforcer)
{
	cw_event_free(&enforcer->hold_timer);
	release_held(enforcer);
}

static void count_repair(struct cw_counters *counters, const struct cw_incident *incident)
{
	if (incident->outcome != CW_OUTCOME_REPAIRED)
		return;
	counters->repairs[incident->kind]++;
	cw_histogram_add(&counters->repair_latency[incident->kind], incident->duration_ns);
}

static void count(struct cw_counters *counters, const struct cw_incident *incident)
{
	if (incident->kind >= CW_VIOLATION_KINDS)
		return;
	counters->violations[incident->kind]++;
	count_repair(counters, incident);
}

void cw_incident_raise(struct cw_enforcer *enforcer, const struct cw_incident *incident)
{
	count(&enforcer->counters, incident);
	cw_incident_pass_on(enforcer, incident);
}

void cw_incident_raise_late_repair(struct cw_enforcer *enforcer, const struct cw_incident *incident)
{
	count_repair(&enforcer->counters, incident);
	cw_incident_pass_on(enforcer, incident);
}

void cw_incident_raise_drift_repair(struct cw_enforcer *enforcer, struct cw_drift *drift,
				    const struct cw_incident *incident)
{
	unsigned int kinds = CW_TAKE(drift->kinds_unrepaired, 0);
	struct cw_incident each = *incident;

	if (!drift->is_uncounted)
		kinds |= 1U << CW_KIND_DRIFT;
	for (each.kind = 0; each.kind < CW_VIOLATION_KINDS; each.kind++)
		if (kinds >> each.kind & 1)
			count_repair(&enforcer->counters, &each);
	cw_incident_pass_on(enforcer, incident);
}

void cw_incident_seek_writer(struct cw_enforcer *enforcer)
{
	const struct cw_cause_of_drift *cause = &enforcer->held_cause;
	pid_t writer;

	if (!enforcer->is_holding)
		return;
	writer = cw_write_watch_sole_writer(&enforcer->watch, cause->file_key, cause->since);
	cw_enforcer_take_due_writes_soon(enforcer);
	if (writer == CW_WRITER_AWAITED)
		return;
	enforcer->held.writer = writer;
	/* Not `noticed_ns`, which is from before the file was read, and may precede the write. */
	enforcer->held.written_by_ns = cw_now();
	release_held(enforcer);
}

void cw_incident_raise_drift(struct cw_enforcer *enforcer, const struct cw_incident *incident,
			     const struct cw_cause_of_drift *cause, bool is_counted)
{
	if (is_counted)
		count(&enforcer->counters, incident);
	cw_incident_seek_writer(enforcer);
	release_held(enforcer);
	enforcer->held = *incident;
	enforcer->held_cause = *cause;
	enforcer->is_holding = true;
	cw_incident_seek_writer(enforcer);
	if (enforcer->is_holding)
		(void)event_add(enforcer->hold_timer, CW_TIMEVAL(WRITER_WAIT_NS));
}

void cw_report_rewrite(const struct cw_container *container)
{
	int fd = container->enforcer->config.rewrite_fd;

	/*
	 * If this message is lost, systemd eventually writes its stale copy back, and that is then
	 * repaired and reported as drift.
	 */
	if (fd >= 0)
		(void)!write(fd, &container->id, sizeof(container->id));
}
