/* Counts what happened, and passes it on. */
#include <limits.h>
#include <string.h>

#include "enforce/internal.h"

#define WRITER_WAIT_NS (100 * CW_MILLISECOND)

_Static_assert(sizeof(struct cw_incident) <= PIPE_BUF, "must reach the pipe whole or not at all");

const char *cw_kind_name(enum cw_kind kind)
{
	static const char *const names[] = {
		[CW_KIND_DRIFT] = "drift",
		[CW_KIND_RESERVED_CPU] = "reserved_cpu",
		[CW_KIND_FOREIGN_CPU] = "foreign_cpu",
		[CW_KIND_ESCAPE] = "escape",
		[CW_KIND_CONFLICT] = "conflict",
		[CW_KIND_REFUSAL] = "refusal",
		[CW_KIND_RESERVED_REQUEST] = "reserved_request",
		[CW_KIND_SHORT] = "short",
		[CW_KIND_INTRUSION] = "intrusion",
	};

	return names[kind];
}

const char *cw_intruder_name(enum cw_intruder intruder)
{
	static const char *const names[CW_INTRUDER_COUNT] = { "container", "host", "kernel" };

	return names[intruder];
}

void cw_histogram_add(struct cw_histogram *histogram, uint64_t ns)
{
	int bucket = 0;

	while (bucket < CW_HISTOGRAM_BUCKETS - 1 && ns > (uint64_t)CW_HISTOGRAM_FIRST_BOUND_NS
								    << bucket)
		bucket++;
	histogram->buckets[bucket]++;
	histogram->sum_ns += ns;
}

struct cw_incident cw_incident_about(const struct cw_container *container, enum cw_kind kind,
				     uint64_t noticed_ns)
{
	struct cw_incident incident = { .kind = kind, .noticed_ns = noticed_ns, .cpu = -1 };

	if (container) {
		incident.container = container->info.identity;
		incident.wanted = container->wanted;
	}
	if (container && container->exclusive)
		incident.victim = container->info.identity;
	return incident;
}

void cw_incident_find_victim(const struct cw_enforcer *enforcer, struct cw_incident *incident)
{
	const struct cw_container *owner =
		incident->cpu >= 0 ? cw_owner_of(enforcer, incident->cpu) : NULL;

	if (incident->cpu < 0 && !incident->victim.name[0])
		cw_cpuset_foreach(cpu, &incident->found)
			owner = owner ?: cw_owner_of(enforcer, cpu);
	if (owner)
		incident->victim = owner->info.identity;
}

void cw_incident_leave(struct cw_incident *incident, const char *reason)
{
	incident->outcome = CW_OUTCOME_REPORTED;
	(void)cw_text_copy(incident->detail, sizeof(incident->detail), reason);
}

void cw_incident_close(struct cw_incident *incident, int result)
{
	incident->duration_ns = cw_now() - incident->noticed_ns;
	incident->outcome = result < 0 ? CW_OUTCOME_FAILED : CW_OUTCOME_REPAIRED;
	if (result < 0)
		(void)cw_text_copy(incident->detail, sizeof(incident->detail),
				   cw_explain_write_error(result));
}

const char *cw_explain_write_error(int code)
{
	return code == -ERANGE ? "a cgroup above the pod tree withholds some of the CPUs"
			       : strerror(-code);
}

static void pass_on(struct cw_enforcer *enforcer, const struct cw_incident *incident)
{
	if (write(enforcer->config.incident_fd, incident, sizeof(*incident)) < 0)
		enforcer->counters.incidents_dropped++;
}

void cw_incident_release_held(struct cw_enforcer *enforcer)
{
	if (CW_TAKE(enforcer->held_for, 0))
		pass_on(enforcer, &enforcer->held);
}

void cw_incident_note_writer(struct cw_container *container, pid_t writer)
{
	struct cw_enforcer *enforcer = container->enforcer;

	container->writer = writer;
	if (writer && enforcer->held_for == container->id) {
		enforcer->held.writer = writer;
		cw_incident_release_held(enforcer);
	}
}

static void count(struct cw_enforcer *enforcer, const struct cw_incident *incident, bool counted)
{
	struct cw_counters *counters = &enforcer->counters;

	if (incident->kind < CW_VIOLATION_KINDS) {
		counters->violations[incident->kind] += !counted;
		if (incident->outcome == CW_OUTCOME_REPAIRED) {
			counters->repairs[incident->kind]++;
			cw_histogram_add(&counters->repair_latency[incident->kind],
					 incident->duration_ns);
		}
	}
}

void cw_incident_raise(struct cw_enforcer *enforcer, const struct cw_incident *incident,
		       bool counted)
{
	count(enforcer, incident, counted);
	pass_on(enforcer, incident);
}

void cw_incident_raise_drift(struct cw_container *container, const struct cw_incident *incident,
			     bool counted)
{
	struct cw_enforcer *enforcer = container->enforcer;

	if (incident->writer || counted || enforcer->watch.fd < 0) {
		cw_incident_raise(enforcer, incident, counted);
		return;
	}
	count(enforcer, incident, counted);
	cw_incident_release_held(enforcer);
	enforcer->held = *incident;
	enforcer->held_for = container->id;
	(void)event_add(enforcer->hold_timer, CW_TIMEVAL(WRITER_WAIT_NS));
}
