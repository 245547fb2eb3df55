#include "report/incident.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "report/period.h"

#define UNKNOWN "unknown"

static const char *or_unknown(const char *text)
{
	return *text ? text : UNKNOWN;
}

typedef void field_printer(FILE *out, const struct cw_incident_report *report);

static void print_found(FILE *out, const struct cw_incident_report *report)
{
	fputs(CW_CPULIST(&report->incident->found), out);
}

static void print_wanted(FILE *out, const struct cw_incident_report *report)
{
	fputs(CW_CPULIST(&report->incident->wanted), out);
}

static void print_drift(FILE *out, const struct cw_incident_report *report)
{
	const struct cw_incident *incident = report->incident;

	if (*incident->difference)
		fputs(incident->difference, out);
	else
		fprintf(out, "cpuset was '%s', not %s", CW_CPULIST(&incident->found),
			CW_CPULIST(&incident->wanted));
}

static void print_cpu(FILE *out, const struct cw_incident_report *report)
{
	fprintf(out, "%d", report->incident->cpu);
}

static void print_duration(FILE *out, const struct cw_incident_report *report)
{
	fprintf(out, "%.1f ms", (double)report->incident->duration_ns / CW_MILLISECOND);
}

static void print_thread(FILE *out, const struct cw_incident_report *report)
{
	const struct cw_incident *incident = report->incident;

	if (incident->tid)
		fprintf(out, "thread %d (%s)", incident->tid, CW_PRINTABLE(incident->command));
	else
		fputs("a thread", out);
}

static void print_ran(FILE *out, const struct cw_incident_report *report)
{
	const struct cw_incident *incident = report->incident;

	if (incident->cpu >= 0)
		fprintf(out, "ran on CPU %d", incident->cpu);
	else
		fprintf(out, "could run on %s", CW_CPULIST(&incident->found));
}

static void print_writer(FILE *out, const struct cw_incident_report *report)
{
	const struct cw_writer *writer = &report->writer;

	if (!writer->pid)
		fputs("writer " UNKNOWN, out);
	else
		fprintf(out, "by pid %d, %s, in cgroup %s", writer->pid,
			CW_PRINTABLE(or_unknown(writer->command)),
			CW_PRINTABLE(or_unknown(writer->cgroup)));
}

static void print_intruder(FILE *out, const struct cw_incident_report *report)
{
	const struct cw_incident *incident = report->incident;

	if (incident->intruder != CW_INTRUDER_CONTAINER)
		fprintf(out, "the %s", cw_intruder_name(incident->intruder));
	else if (incident->container.name[0])
		fputs(CW_PRINTABLE(CW_FULL_NAME(&incident->container)), out);
	else
		fputs("a container that is gone", out);
}

static void print_outcome(FILE *out, const struct cw_incident_report *report)
{
	const struct cw_incident *incident = report->incident;

	if (incident->outcome == CW_OUTCOME_REPAIRED)
		fprintf(out, "repaired in %" PRIu64 " µs%s", incident->duration_ns / CW_MICROSECOND,
			incident->detail[0] ? ": " : "");
	else if (incident->outcome == CW_OUTCOME_FAILED)
		fputs("repair failed: ", out);
	else if (incident->kind < CW_VIOLATION_KINDS)
		fputs("not repaired: ", out);
	fputs(incident->detail, out);
}

/* Prints one character of a kind's message, or one {word}. Returns what follows. */
static const char *print_next(FILE *out, const char *message,
			      const struct cw_incident_report *report)
{
	static const struct {
		const char *word;
		field_printer *print;
	} fields[] = {
		{ "{found}", print_found },     { "{wanted}", print_wanted },
		{ "{cpu}", print_cpu },         { "{duration}", print_duration },
		{ "{thread}", print_thread },   { "{ran}", print_ran },
		{ "{writer}", print_writer },   { "{intruder}", print_intruder },
		{ "{outcome}", print_outcome }, { "{drift}", print_drift },
	};

	for (size_t i = 0; *message == '{' && i < CW_ARRAY_SIZE(fields); i++) {
		const char *rest = cw_text_after(message, fields[i].word);

		if (rest) {
			fields[i].print(out, report);
			return rest;
		}
	}
	fputc(*message, out);
	return message + 1;
}

void cw_incident_describe(const struct cw_incident_report *report, char *text, size_t size)
{
	CW_AUTO_FCLOSE FILE *out = fmemopen(text, size - 1, "w");
	const char *message = cw_kinds[report->incident->kind].message;

	text[0] = text[size - 1] = '\0';
	while (out && *message)
		message = print_next(out, message, report);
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
	bool has_reached =
		incident->tid || !cw_cpuset_is_subset(&incident->found, &incident->wanted);

	if (!cw_kinds[incident->kind].has_intruder || !has_reached)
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

static json_t *message_json(const struct cw_incident_report *report)
{
	const struct cw_incident *incident = report->incident;
	char text[CW_INCIDENT_TEXT_SIZE];
	size_t length;

	cw_incident_describe(report, text, sizeof(text));
	length = strlen(text);
	if (incident->kind < CW_VIOLATION_KINDS && incident->victim.name[0] &&
	    strcmp(CW_FULL_NAME(&incident->victim), CW_FULL_NAME(&incident->container)) != 0)
		snprintf(text + length, sizeof(text) - length, "; victim %s",
			 CW_PRINTABLE(CW_FULL_NAME(&incident->victim)));
	return cw_json_from_text(text);
}

json_t *cw_incident_json(const struct cw_incident_report *report)
{
	static const char *const outcomes[] = {
		[CW_OUTCOME_REPORTED] = "reported",
		[CW_OUTCOME_REPAIRED] = "repaired",
		[CW_OUTCOME_FAILED] = "failed",
	};
	const struct cw_incident *incident = report->incident;
	bool is_violation = incident->kind < CW_VIOLATION_KINDS;
	bool is_assignment = cw_kinds[incident->kind].is_assignment;
	bool is_repaired = incident->outcome == CW_OUTCOME_REPAIRED;
	/* A cpuset can really be empty, but an empty affinity means that it could not be read. */
	bool has_before =
		(is_violation || is_assignment) &&
		(incident->kind == CW_KIND_DRIFT || !cw_cpuset_is_empty(&incident->found));

	return json_pack(
		"{so ss ss so so so so so so so so so}", "time", cw_json_from_time(report->time_ns),
		"kind", cw_kind_name(incident->kind), "outcome", outcomes[incident->outcome],
		"message", message_json(report), "container", identity_json(&incident->container),
		"victim", identity_json(&incident->victim), "intruder", intruder_json(incident),
		"cpu", incident->cpu >= 0 ? json_integer(incident->cpu) : json_null(), "before",
		has_before ? cw_json_from_cpuset(&incident->found) : json_null(), "after",
		is_repaired || is_assignment ? cw_json_from_cpuset(&incident->wanted) : json_null(),
		"duration_seconds",
		is_repaired || incident->kind == CW_KIND_INTRUSION
			? cw_json_from_duration(incident->duration_ns)
			: json_null(),
		"writer",
		cw_kinds[incident->kind].has_writer ? writer_json(&report->writer) : json_null());
}

bool cw_event_concerns(const json_t *event, const char *name)
{
	struct cw_identity container = cw_identity_from_json(cw_json_at(event, "container"));
	struct cw_identity victim = cw_identity_from_json(cw_json_at(event, "victim"));

	return cw_identity_answers_to(&container, name) || cw_identity_answers_to(&victim, name);
}

static bool is_of_node(const char *name)
{
	for (enum cw_kind kind = 0; kind < CW_KIND_COUNT; kind++)
		if (strcmp(name, cw_kind_name(kind)) == 0)
			return cw_kinds[kind].is_nodes;
	return false;
}

const char *cw_event_line(const json_t *event, char *text, size_t size)
{
	const char *kind = cw_json_text(event, "kind");
	const json_t *subject = cw_json_at(
		event, strcmp(kind, cw_kind_name(CW_KIND_INTRUSION)) == 0 ? "victim" : "container");
	char name[CW_FULL_NAME_SIZE] = UNKNOWN,
	     line[CW_FULL_NAME_SIZE + CW_INCIDENT_TEXT_SIZE + 32];

	if (json_is_object(subject))
		snprintf(name, sizeof(name), "%s/%s/%s", cw_json_text(subject, "namespace"),
			 cw_json_text(subject, "pod"), cw_json_text(subject, "name"));
	else if (is_of_node(kind))
		(void)cw_text_copy(name, sizeof(name), "this node");
	snprintf(line, sizeof(line), "%s: %s: %s", kind, name, cw_json_text(event, "message"));
	return cw_text_escape(text, size, line);
}
