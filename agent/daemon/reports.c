#include "daemon/reports.h"

#include "base/log.h"
#include "daemon/cluster.h"
#include "daemon/control.h"
#include "daemon/history_commands.h"
#include "report/incident.h"
#include "source/run/run.h"

void cw_daemon_report(void *context, const struct cw_incident *incident)
{
	struct cw_daemon *daemon = context;
	enum cw_topic topic = cw_kinds[incident->kind].topic;
	const struct cw_incident_report report = {
		.incident = incident,
		.writer = cw_writer_identify(daemon->bpf, incident->writer, incident->noticed_ns),
		.time_ns = cw_clock_to_real(incident->noticed_ns),
	};
	json_auto_t *event = cw_incident_json(&report);
	enum cw_event_class class = CW_EVENT_NOISE;

	/* It may have been its container's last task, and free to leave. */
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
	cw_daemon_keep_event(daemon, event, class);
	cw_control_wake(daemon->control);
	cw_cluster_report(daemon->cluster, &report);
}

void cw_daemon_report_decision(struct cw_daemon *daemon, const struct cw_decision *decision)
{
	for (size_t i = 0; i < decision->adopted_count; i++)
		cw_log_info("%s keeps CPUs %s, where it was found running",
			    CW_FULL_NAME(&decision->adopted[i]->info.identity),
			    CW_CPULIST(&decision->adopted[i]->target.owned));
	for (size_t i = 0; i < decision->incident_count; i++) {
		struct cw_incident incident = decision->incidents[i];

		incident.noticed_ns = cw_now();
		cw_channels_post(&daemon->channels, &incident);
	}
}

struct cw_snapshot *cw_daemon_snapshot(struct cw_daemon *daemon)
{
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_allocator_snapshot(daemon->allocator);
	CW_AUTO_FREE struct cw_container_status *statuses =
		snapshot ? calloc(snapshot->container_count + 1, sizeof(*statuses)) : NULL;

	if (!statuses)
		return NULL;
	for (size_t i = 0; i < snapshot->container_count; i++)
		statuses[i].cgroup_id = snapshot->containers[i].status.cgroup_id;
	cw_accounting_refresh(daemon->accounting);
	cw_enforcer_read(daemon->enforcer, statuses, snapshot->container_count,
			 &snapshot->counters);
	for (size_t i = 0; i < snapshot->container_count; i++) {
		struct cw_container_view *view = &snapshot->containers[i];

		view->status = statuses[i];
		view->lost = cw_accounting_totals(daemon->accounting, view->status.cgroup_id);
		/* Reports give an owner's own CPUs, and its mixed ones apart. */
		if (view->owner)
			view->status.cpus =
				cw_cpuset_minus(&view->status.cpus, &view->owner->cpus.mixed);
	}

	snapshot->mode = cw_daemon_mode(daemon);
	if (*daemon->settings->mismatch.message)
		snapshot->mismatch = daemon->settings->mismatch.message;
	if (*daemon->reload.fault.message)
		snapshot->bad_settings = daemon->reload.fault.message;
	snapshot->withheld = daemon->hotplug.withheld;
	snapshot->placement_delay = daemon->placement_delay;
	snapshot->counters.cpuset_writes += daemon->fences.writes;
	snapshot->counters.write_errors += daemon->fences.errors;
	snapshot->counters.incidents_dropped = daemon->channels.dropped;
	return CW_TAKE_PTR(snapshot);
}
