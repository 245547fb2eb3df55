#include "cpuwarden/report/incident_log.h"

#include <inttypes.h>

#include "cpuwarden/base/log.h"

#define LOG_BURST 100
#define LOG_INTERVAL_NS (100 * CW_MILLISECOND)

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
	else if (incident->cpu >= 0)
		fprintf(out, "ran on CPU %d, outside %s", incident->cpu,
			CW_CPULIST(&incident->wanted));
	else
		fprintf(out, "could run on %s, outside %s", CW_CPULIST(&incident->found),
			CW_CPULIST(&incident->wanted));
	if (incident->writer)
		fprintf(out, " (by pid %d)", incident->writer);
	fputs("; ", out);
}

void cw_incident_describe(const struct cw_incident *incident, char *text, size_t size)
{
	CW_AUTO_FCLOSE FILE *out = fmemopen(text, size - 1, "w");

	text[0] = text[size - 1] = '\0';
	if (!out)
		return;
	if (incident->kind != CW_KIND_REFUSAL)
		describe_cause(out, incident);

	if (incident->outcome == CW_OUTCOME_REPAIRED)
		fprintf(out, "repaired in %" PRIu64 " µs%s", incident->duration_ns / CW_MICROSECOND,
			incident->detail[0] ? ": " : "");
	else if (incident->outcome == CW_OUTCOME_FAILED)
		fputs("repair failed: ", out);
	else if (incident->kind < CW_VIOLATION_KINDS)
		fputs("not repaired: ", out);
	fputs(incident->detail, out);
}

void cw_incident_log(struct cw_incident_log *log, const struct cw_incident *incident)
{
	char text[1024];

	if (!cw_rate_allows(&log->rate, cw_now(), LOG_INTERVAL_NS, LOG_BURST)) {
		log->suppressed++;
		return;
	}
	if (log->suppressed)
		cw_log_warning("%" PRIu64 " incidents came too fast to log; the metrics count them",
			       CW_TAKE(log->suppressed, 0));
	cw_incident_describe(incident, text, sizeof(text));
	cw_log_info("%s: %s: %s", cw_kind_name(incident->kind),
		    incident->container.name[0] ? CW_FULL_NAME(&incident->container) : "unknown",
		    text);
}
