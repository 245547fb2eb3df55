#include "daemon/reports.h"

#include "base/log.h"
#include "daemon/cluster.h"
#include "daemon/control.h"
#include "daemon/fleet.h"
#include "report/incident.h"
#include "report/stamp.h"
#include "source/run/run.h"

/*
 * The least time between stored events of each class, after a burst of CW_RECENT_ROOM. At about 650
 * bytes an event, that is 13 MB a day.
 */
static const uint64_t history_intervals_ns[CW_EVENT_CLASSES] = {
	[CW_EVENT_NOTABLE] = 10 * CW_SECOND,
	[CW_EVENT_ROUTINE] = 10 * CW_SECOND,
	[CW_EVENT_NOISE] = 60 * CW_SECOND,
};

static void keep_event(struct cw_daemon *daemon, const json_t *event, enum cw_event_class class)
{
	const struct cw_stamp stamp = cw_stamp_now();
	json_auto_t *stamped = json_copy((json_t *)event);

	cw_stamp_put(stamped, &stamp);
	cw_recent_add(daemon->recent, stamped, class);
	if (cw_rate_allows(&daemon->history_rates[class], cw_now(), history_intervals_ns[class],
			   CW_RECENT_ROOM))
		cw_history_add(daemon->history, CW_STREAM_EVENTS, stamped);
	else
		daemon->events_not_stored++;
}

void cw_daemon_report(void *context, const struct cw_incident *incident)
{
	struct cw_daemon *daemon = context;
	enum cw_topic topic = cw_kinds[incident->kind].topic;
	const struct cw_incident_report report = {
		.incident = incident,
		.writer =
			cw_writer_identify(daemon->bpf, incident->writer, incident->written_by_ns),
		.time_ns = cw_clock_to_real(incident->noticed_ns),
	};
	json_auto_t *event = cw_incident_json(&report);
	enum cw_event_class class = CW_EVENT_NOISE;

	/* The task may have been the last of a `run` container, which has then ended. */
	if (incident->kind == CW_KIND_ESCAPE && incident->outcome == CW_OUTCOME_REPORTED &&
	    daemon->run)
		cw_run_check_soon(daemon->run);
	if (!event)
		return;
	if (cw_incident_log(&daemon->logs[topic], event, cw_now() - incident->noticed_ns) &&
	    topic != CW_TOPIC_INTRUSIONS)
		class = CW_EVENT_NOTABLE;
	if (topic == CW_TOPIC_ROUTINE)
		class = CW_EVENT_ROUTINE;
	keep_event(daemon, event, class);
	cw_control_wake(daemon->control);
	cw_cluster_report(daemon->cluster, &report);
	if (topic != CW_TOPIC_INTRUSIONS)
		cw_fleet_note_change(daemon->fleet);
}
