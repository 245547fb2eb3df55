/* What the ordinary thread does for others: for the loop, for clients and for scrapers. */
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>

#include "agent.h"
#include "cpuwarden/base/events.h"
#include "cpuwarden/base/json.h"
#include "cpuwarden/base/log.h"
#include "cpuwarden/report/status.h"

/* Room for 512 incidents. */
#define PIPE_SIZE (1024 * 1024)

/* Each returns whether there was anything. */
static bool relay_log(struct cw_agent *agent)
{
	/* Whatever is in the pipe fits, so no line is cut. */
	char lines[64 * 1024];
	ssize_t size = read(agent->channels[CW_CHANNEL_LOG][0], lines, sizeof(lines));

	return size > 0 && write(STDERR_FILENO, lines, (size_t)size) > 0;
}

static bool relay_incident(struct cw_agent *agent)
{
	struct cw_incident incident;

	if (read(agent->channels[CW_CHANNEL_INCIDENTS][0], &incident, sizeof(incident)) !=
	    sizeof(incident))
		return false;
	cw_incident_log(&agent->incident_log, &incident);
	cw_cluster_report(agent->cluster, &incident);
	return true;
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
	while (relay_log(agent) || relay_incident(agent))
		continue;
	for (int i = 0; i < CW_CHANNEL_COUNT; i++) {
		cw_event_free(&agent->channel_events[i]);
		cw_close(&agent->channels[i][0]);
		cw_close(&agent->channels[i][1]);
	}
}

static int check_may_place(const struct cw_agent *agent, struct cw_error *error)
{
	if (!agent->run)
		return cw_fail(
			error, -EPERM,
			"this agent %s, and places nothing itself; that takes --allocator agent "
			"without --observe",
			agent->settings.observe ? "only observes" : "follows kubelet");
	if (!cw_agent_may_write(agent))
		return cw_fail(error, -EPERM, "this agent is paused; run 'cpuwarden resume'");
	return agent->synced ? 0 : cw_fail(error, -EAGAIN, "this agent is starting; try again");
}

static int read_run_request(const json_t *request, struct cw_run_request *run,
			    uint64_t devices[CW_MAX_DEVICES])
{
	const json_t *nodes = cw_json_at(request, "device_nodes");

	run->pod = cw_json_text(request, "pod");
	run->name = cw_json_text(request, "name");
	run->qos = json_integer_value(cw_json_at(request, "qos"));
	run->memory = json_integer_value(cw_json_at(request, "memory"));
	run->device_nodes = devices;
	run->device_count = json_array_size(nodes);
	if (run->qos > CW_QOS_GUARANTEED || run->memory < 0 || run->device_count > CW_MAX_DEVICES)
		return -EINVAL;
	for (size_t i = 0; i < run->device_count; i++)
		devices[i] = (uint64_t)json_integer_value(json_array_get(nodes, i));
	return 0;
}

static int place(struct cw_agent *agent, const json_t *request, pid_t client, json_t **reply,
		 struct cw_error *error)
{
	bool is_resize = strcmp(cw_json_text(request, "command"), "resize") == 0;
	struct cw_run_request run = {
		.cpu_milli = json_integer_value(cw_json_at(request, "cpu_milli")),
		.pid = client,
	};
	uint64_t devices[CW_MAX_DEVICES];
	struct cw_answer answer;
	int r = check_may_place(agent, error);

	if (r < 0)
		return r;
	if (read_run_request(request, &run, devices) < 0 || run.cpu_milli < is_resize ||
	    run.cpu_milli > CW_RUN_MAX_MILLI)
		return cw_fail(error, -EINVAL,
			       "the request is malformed; use this release's client");
	r = is_resize ? cw_run_resize(agent->run, run.name, run.cpu_milli, &answer)
		      : cw_run_start(agent->run, &run, &answer);
	if (r < 0)
		return cw_fail(error, r, "%s", answer.refusal.error.message);
	*reply = json_pack("{ss so sb}", "name", run.name, "cpus",
			   cw_json_from_cpuset(&answer.cpus), "exclusive", answer.exclusive);
	return 0;
}

static int describe(struct cw_agent *agent, json_t **reply, struct cw_error *error)
{
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_agent_snapshot(agent);

	*reply = snapshot ? cw_status_json(snapshot, &agent->hierarchy) : NULL;
	return *reply ? 0 : cw_fail_oom(error);
}

static int resume(struct cw_agent *agent, struct cw_error *error)
{
	int r = cw_agent_set_paused(agent, CW_PAUSED_BY_COMMAND, false, error);

	if (r < 0 || !agent->paused[CW_PAUSED_BY_ANNOTATION])
		return r;
	/* With no API server to ask, nothing else could ever lift it. */
	if (!agent->settings.node_name)
		return cw_agent_set_paused(agent, CW_PAUSED_BY_ANNOTATION, false, error);
	return cw_fail(error, -EPERM,
		       "still paused by the node's annotation; run: kubectl annotate node %s %s-",
		       agent->settings.node_name, CW_PAUSE_ANNOTATION);
}

int cw_agent_handle_request(void *context, const json_t *request, pid_t client, json_t **reply,
			    struct cw_error *error)
{
	const char *command = cw_json_text(request, "command");
	struct cw_agent *agent = context;

	if (strcmp(command, "status") == 0)
		return describe(agent, reply, error);
	if (strcmp(command, "run") == 0 || strcmp(command, "resize") == 0)
		return place(agent, request, client, reply, error);
	if (strcmp(command, "pause") == 0)
		return cw_agent_set_paused(agent, CW_PAUSED_BY_COMMAND, true, error);
	if (strcmp(command, "resume") == 0)
		return resume(agent, error);
	return cw_fail(error, -EOPNOTSUPP, "this agent has no command '%.64s'; upgrade it",
		       command);
}

static int render_metrics(void *context, struct evbuffer *out)
{
	struct cw_agent *agent = context;
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_agent_snapshot(agent);
	struct cw_metrics_input input = {
		.snapshot = snapshot,
		.topology = cw_ledger_topology(agent->ledger),
		.checkpoint_errors = agent->checkpoint_errors,
	};
	int r = snapshot ? cw_bpf_read_counters(agent->bpf, &input.bpf) : -ENOMEM;

	if (r < 0)
		return r;
	cw_cluster_describe(agent->cluster, &input);
	cw_metrics_render(out, &input);
	return 0;
}

static void do_nothing(CW_UNUSED void *context)
{
}

static bool is_ready(void *context)
{
	struct cw_agent *agent = context;

	cw_loop_call(agent->loop, do_nothing, NULL);
	return agent->synced;
}

struct cw_http_handlers cw_agent_http_handlers(struct cw_agent *agent)
{
	return (struct cw_http_handlers){ render_metrics, is_ready, agent };
}
