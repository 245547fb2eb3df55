/* Counts what happened, and passes it on. */
#include <limits.h>
#include <string.h>

#include "internal.h"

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
	};

	return names[kind];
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
	return incident;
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

void cw_incident_raise(struct cw_enforcer *enforcer, const struct cw_incident *incident,
		       bool counted)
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
	if (write(enforcer->config.incident_fd, incident, sizeof(*incident)) < 0)
		counters->incidents_dropped++;
}
