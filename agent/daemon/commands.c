/* Carries out the commands that come over the control socket. */
#include <string.h>

#include "base/json.h"
#include "daemon/state.h"
#include "report/status.h"
#include "source/run/request.h"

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

static int place(struct cw_agent *agent, const json_t *request, pid_t client, json_t **reply,
		 struct cw_error *error)
{
	bool is_resize = strcmp(cw_json_text(request, "command"), "resize") == 0;
	uint64_t devices[CW_MAX_DEVICES];
	struct cw_run_request run;
	struct cw_answer answer;
	int r = check_may_place(agent, error);

	if (r == 0)
		r = cw_control_read_run(request, &run, devices, error);
	if (r < 0)
		return r;
	run.pid = client;
	r = is_resize ? cw_run_resize(agent->run, run.name, run.cpu_milli, &answer)
		      : cw_run_start(agent->run, &run, &answer);
	if (r < 0)
		return cw_fail(error, r, "%s", answer.refusal.error.message);
	*reply = json_pack("{ss so sb sb}", "name", run.name, "cpus",
			   cw_json_from_cpuset(&answer.cpus), "exclusive", answer.exclusive,
			   "shielded", agent->settings.shields[CW_SHIELD_HOST]);
	return 0;
}

static int describe(struct cw_agent *agent, json_t **reply, struct cw_error *error)
{
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_agent_settled_snapshot(agent);

	*reply = snapshot ? cw_status_json(snapshot, &agent->hierarchy, &agent->shields) : NULL;
	return *reply ? 0 : cw_fail_oom(error);
}

static int list_events(struct cw_agent *agent, const json_t *request, json_t **reply,
		       struct cw_error *error)
{
	const json_t *last = cw_json_at(request, "last");
	bool waits = json_is_true(cw_json_at(request, "wait"));
	json_auto_t *page = NULL;

	/* One who asks once is to see all that has happened. Each event wakes one who waits. */
	if (!waits && agent->synced) {
		cw_agent_drain_channels(agent);
		cw_agent_collect_intrusions(agent);
	}
	page = cw_history_page(agent->history, json_integer_value(cw_json_at(request, "after")),
			       last ? json_integer_value(last) : -1);
	if (!page)
		return cw_fail_oom(error);
	if (waits && !json_array_size(cw_json_at(page, "events")))
		return CW_CONTROL_LATER;
	*reply = CW_TAKE_PTR(page);
	return 0;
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
	if (strcmp(command, "events") == 0)
		return list_events(agent, request, reply, error);
	if (strcmp(command, "run") == 0 || strcmp(command, "resize") == 0)
		return place(agent, request, client, reply, error);
	if (strcmp(command, "pause") == 0)
		return cw_agent_set_paused(agent, CW_PAUSED_BY_COMMAND, true, error);
	if (strcmp(command, "resume") == 0)
		return resume(agent, error);
	return cw_fail(error, -EOPNOTSUPP, "this agent has no command '%.64s'; upgrade it",
		       command);
}
