#include "report/incident.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"

#define UNKNOWN "unknown"

static const char *or_unknown(const char *text)
{
	return *text ? text : UNKNOWN;
}

static bool has_writer(const struct cw_incident *incident)
{
	return incident->kind == CW_KIND_DRIFT || incident->kind == CW_KIND_ESCAPE ||
	       incident->kind == CW_KIND_CONFLICT;
}

static void describe_writer(FILE *out, const struct cw_writer *writer)
{
	if (!writer->pid)
		fputs(" (writer " UNKNOWN ")", out);
	else
		fprintf(out, " (by pid %d, %s, in cgroup %s)", writer->pid,
			CW_PRINTABLE(or_unknown(writer->command)),
			CW_PRINTABLE(or_unknown(writer->cgroup)));
}

static void describe_intrusion(FILE *out, const struct cw_incident *incident)
{
	if (incident->intruder != CW_INTRUDER_CONTAINER)
		fprintf(out, "of the %s", cw_intruder_name(incident->intruder));
	else if (incident->container.name[0])
		fprintf(out, "of %s", CW_PRINTABLE(CW_FULL_NAME(&incident->container)));
	else
		fputs("of a container that is gone", out);
	fprintf(out, " had CPU %d for %.1f ms", incident->cpu,
		(double)incident->duration_ns / CW_MILLISECOND);
}

static void describe_cause(FILE *out, const struct cw_incident *incident)
{
	if (incident->tid)
		fprintf(out, "thread %d (%s) ", incident->tid, CW_PRINTABLE(incident->command));

	if (incident->kind == CW_KIND_DRIFT)
		fprintf(out, "cpuset was '%s', not %s", CW_CPULIST(&incident->found),
			CW_CPULIST(&incident->wanted));
	else if (incident->kind == CW_KIND_ESCAPE)
		fputs("left its cgroup", out);
	else if (incident->kind == CW_KIND_CONFLICT)
		fputs("something keeps undoing its placement", out);
	else if (incident->kind == CW_KIND_RESERVED_REQUEST)
		fputs("asks only for reserved CPUs", out);
	else if (incident->kind == CW_KIND_SHORT)
		fprintf(out, "has only CPUs %s", CW_CPULIST(&incident->wanted));
	else if (incident->kind == CW_KIND_INTRUSION)
		describe_intrusion(out, incident);
	else if (incident->cpu >= 0)
		fprintf(out, "ran on CPU %d, outside %s", incident->cpu,
			CW_CPULIST(&incident->wanted));
	else
		fprintf(out, "could run on %s, outside %s", CW_CPULIST(&incident->found),
			CW_CPULIST(&incident->wanted));
}

static void describe_outcome(FILE *out, const struct cw_incident *incident)
{
	if (incident->outcome == CW_OUTCOME_REPAIRED)
		fprintf(out, "repaired in %" PRIu64 " µs%s", incident->duration_ns / CW_MICROSECOND,
			incident->detail[0] ? ": " : "");
	else if (incident->outcome == CW_OUTCOME_FAILED)
		fputs("repair failed: ", out);
	else if (incident->kind < CW_VIOLATION_KINDS)
		fputs("not repaired: ", out);
	fputs(incident->detail, out);
}

void cw_evidence_describe(const struct cw_evidence *evidence, char *text, size_t size)
{
	const struct cw_incident *incident = evidence->incident;
	CW_AUTO_FCLOSE FILE *out = fmemopen(text, size - 1, "w");

	text[0] = text[size - 1] = '\0';
	if (!out)
		return;
	if (incident->kind != CW_KIND_REFUSAL)
		describe_cause(out, incident);
	if (has_writer(incident))
		describe_writer(out, &evidence->writer);
	if (incident->kind != CW_KIND_REFUSAL && incident->kind != CW_KIND_INTRUSION)
		fputs("; ", out);
	describe_outcome(out, incident);
}

/* What is not known is null. */
static json_t *name_json(const char *name)
{
	return *name ? cw_json_from_text(name) : json_null();
}

static json_t *id_json(pid_t id)
{
	return id > 0 ? json_integer(id) : json_null();
}

static json_t *identity_json(const struct cw_identity *identity)
{
	if (!identity->name[0])
		return json_null();
	return json_pack("{so so so so}", "namespace", name_json(identity->namespace), "pod",
			 name_json(identity->pod), "name", name_json(identity->name), "pod_uid",
			 name_json(identity->pod_uid));
}

static json_t *intruder_json(const struct cw_incident *incident)
{
	const struct cw_identity *identity = &incident->container;
	bool reached_outside = incident->kind == CW_KIND_DRIFT &&
			       !cw_cpuset_is_subset(&incident->found, &incident->wanted);

	if (!reached_outside && (!incident->tid || incident->kind == CW_KIND_RESERVED_REQUEST))
		return json_null();
	return json_pack("{ss so so so so so so}", "class", cw_intruder_name(incident->intruder),
			 "namespace", name_json(identity->namespace), "pod",
			 name_json(identity->pod), "container", name_json(identity->name), "pid",
			 id_json(incident->pid), "thread", id_json(incident->tid), "command",
			 name_json(incident->command));
}

static json_t *writer_json(const struct cw_writer *writer)
{
	return json_pack("{so so so}", "pid", id_json(writer->pid), "command",
			 cw_json_from_text(or_unknown(writer->command)), "cgroup",
			 cw_json_from_text(or_unknown(writer->cgroup)));
}

static json_t *message_json(const struct cw_evidence *evidence)
{
	const struct cw_incident *incident = evidence->incident;
	char text[CW_EVIDENCE_TEXT_SIZE];
	size_t length;

	cw_evidence_describe(evidence, text, sizeof(text));
	length = strlen(text);
	if (incident->kind < CW_VIOLATION_KINDS && incident->victim.name[0] &&
	    strcmp(CW_FULL_NAME(&incident->victim), CW_FULL_NAME(&incident->container)) != 0)
		snprintf(text + length, sizeof(text) - length, "; victim %s",
			 CW_PRINTABLE(CW_FULL_NAME(&incident->victim)));
	return cw_json_from_text(text);
}

json_t *cw_evidence_json(const struct cw_evidence *evidence)
{
	static const char *const outcomes[] = { "repaired", "reported", "failed" };
	const struct cw_incident *incident = evidence->incident;
	bool is_violation = incident->kind < CW_VIOLATION_KINDS;
	bool is_repaired = incident->outcome == CW_OUTCOME_REPAIRED;
	/* A cpuset can be empty; an affinity that is could not be read. */
	bool has_before = is_violation && (incident->kind == CW_KIND_DRIFT ||
					   !cw_cpuset_is_empty(&incident->found));

	return json_pack(
		"{so ss ss so so so so so so so so so}", "time",
		cw_json_from_time(evidence->time_ns), "kind", cw_kind_name(incident->kind),
		"outcome", outcomes[incident->outcome], "message", message_json(evidence),
		"container", identity_json(&incident->container), "victim",
		identity_json(&incident->victim), "intruder", intruder_json(incident), "cpu",
		incident->cpu >= 0 ? json_integer(incident->cpu) : json_null(), "before",
		has_before ? cw_json_from_cpuset(&incident->found) : json_null(), "after",
		is_repaired ? cw_json_from_cpuset(&incident->wanted) : json_null(),
		"duration_seconds",
		is_repaired || incident->kind == CW_KIND_INTRUSION
			? cw_json_from_duration(incident->duration_ns)
			: json_null(),
		"writer", has_writer(incident) ? writer_json(&evidence->writer) : json_null());
}

const char *cw_event_line(const json_t *event, char *text, size_t size)
{
	const char *kind = cw_json_text(event, "kind");
	const json_t *subject = cw_json_at(
		event, strcmp(kind, cw_kind_name(CW_KIND_INTRUSION)) == 0 ? "victim" : "container");
	char name[CW_FULL_NAME_SIZE] = UNKNOWN,
	     line[CW_FULL_NAME_SIZE + CW_EVIDENCE_TEXT_SIZE + 32];

	if (json_is_object(subject))
		snprintf(name, sizeof(name), "%s/%s/%s", cw_json_text(subject, "namespace"),
			 cw_json_text(subject, "pod"), cw_json_text(subject, "name"));
	snprintf(line, sizeof(line), "%s: %s: %s", kind, name, cw_json_text(event, "message"));
	return cw_text_escape(text, size, line);
}
