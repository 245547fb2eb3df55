/* Takes what the loop leaves for the ordinary thread, and tells everyone of each incident. */
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/events.h"
#include "base/log.h"
#include "daemon/state.h"

/* Room for 512 incidents, at a page each. */
#define PIPE_SIZE (2 * 1024 * 1024)

static enum cw_topic topic_of(enum cw_kind kind)
{
	if (kind < CW_VIOLATION_KINDS)
		return CW_TOPIC_VIOLATIONS;
	return kind == CW_KIND_INTRUSION ? CW_TOPIC_INTRUSIONS : CW_TOPIC_OTHER;
}

void cw_agent_report(void *context, const struct cw_incident *incident)
{
	struct cw_agent *agent = context;
	enum cw_topic topic = topic_of(incident->kind);
	const struct cw_evidence evidence = {
		.incident = incident,
		.writer = cw_writer_identify(agent->bpf, incident->writer, incident->noticed_ns),
		.time_ns = cw_clock_read(CLOCK_REALTIME) - (cw_now() - incident->noticed_ns),
	};
	json_auto_t *event = cw_evidence_json(&evidence);
	bool logged;

	if (!event)
		return;
	logged = cw_incident_log(&agent->logs[topic], event);
	cw_history_add(agent->history, event,
		       logged && topic != CW_TOPIC_INTRUSIONS ? CW_HISTORY_NOTABLE
							      : CW_HISTORY_NOISE);
	cw_control_wake(agent->control);
	cw_cluster_report(agent->cluster, &evidence);
}

/* Each returns whether there was anything. */
static bool relay_log(struct cw_agent *agent)
{
	/* Whatever is in the pipe fits, so no line is cut. */
	char lines[64 * 1024];
	ssize_t size = read(agent->channels[CW_CHANNEL_LOG][0], lines, sizeof(lines));

	if (size > 0)
		cw_log_relay(lines, (size_t)size);
	return size > 0;
}

static bool relay_incident(struct cw_agent *agent)
{
	struct cw_incident incident;

	if (read(agent->channels[CW_CHANNEL_INCIDENTS][0], &incident, sizeof(incident)) !=
	    sizeof(incident))
		return false;
	cw_agent_report(agent, &incident);
	return true;
}

void cw_agent_drain_channels(struct cw_agent *agent)
{
	/* Bounded, since the loop may be filling them as fast. */
	for (int left = PIPE_SIZE / PIPE_BUF; left > 0; left--)
		if (!relay_log(agent) && !relay_incident(agent))
			break;
}

static CW_CALLBACK(on_log, agent)
{
	(void)relay_log(agent);
}

static CW_CALLBACK(on_incident, agent)
{
	(void)relay_incident(agent);
}

static CW_CALLBACK(on_scan_wanted, context)
{
	struct cw_agent *agent = context;
	int r;

	(void)eventfd_read(agent->channels[CW_CHANNEL_SCAN][0], &(eventfd_t){ 0 });
	r = cw_bpf_scan_tasks(agent->bpf);
	if (r < 0)
		cw_log_warning("cannot scan the tasks: %s; will try again", strerror(-r));
}

int cw_agent_open_channels(struct cw_agent *agent, struct cw_error *error)
{
	static const event_callback_fn readers[CW_CHANNEL_COUNT] = { on_log, on_incident,
								     on_scan_wanted };

	agent->channels[CW_CHANNEL_SCAN][0] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (agent->channels[CW_CHANNEL_SCAN][0] < 0 ||
	    pipe2(agent->channels[CW_CHANNEL_LOG], O_CLOEXEC | O_NONBLOCK) < 0 ||
	    pipe2(agent->channels[CW_CHANNEL_INCIDENTS], O_CLOEXEC | O_NONBLOCK) < 0)
		return cw_fail(error, cw_errno(), "cannot make a pipe: %m");
	(void)fcntl(agent->channels[CW_CHANNEL_INCIDENTS][1], F_SETPIPE_SZ, PIPE_SIZE);

	for (int i = 0; i < CW_CHANNEL_COUNT; i++) {
		agent->channel_events[i] =
			cw_event_on_readable(agent->base, agent->channels[i][0], readers[i], agent);
		if (!agent->channel_events[i])
			return cw_fail_oom(error);
	}
	return 0;
}

void cw_agent_close_channels(struct cw_agent *agent)
{
	cw_agent_drain_channels(agent);
	for (int i = 0; i < CW_CHANNEL_COUNT; i++) {
		cw_event_free(&agent->channel_events[i]);
		cw_close(&agent->channels[i][0]);
		cw_close(&agent->channels[i][1]);
	}
}
