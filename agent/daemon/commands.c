#include "daemon/commands.h"

#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "cgroup/owned_cgroup.h"
#include "daemon/cluster.h"
#include "daemon/history_commands.h"
#include "daemon/machine.h"
#include "daemon/mode.h"
#include "daemon/pins.h"
#include "daemon/status.h"
#include "policy/locality.h"
#include "settings/record.h"
#include "source/run/request.h"

static int check_may_place(const struct cw_daemon *daemon, struct cw_error *error)
{
	if (!daemon->run)
		return cw_fail(
			error, -EPERM,
			"this agent %s, and places nothing itself; that takes --allocator agent "
			"without --observe",
			!cw_role_writes(daemon->settings->role) ? "only observes"
								: "follows kubelet");
	if (cw_daemon_mode(daemon) != CW_MODE_ENFORCING)
		return cw_fail(error, -EPERM, "this agent is paused; run 'cpuwarden resume'");
	return cw_daemon_is_ready(daemon)
		       ? 0
		       : cw_fail(error, -EAGAIN, "this agent is starting; try again");
}

static int explain_refusal(const struct cw_daemon *daemon, int code, const struct cw_answer *answer,
			   struct cw_error *error)
{
	const struct cw_withheld *withheld = &daemon->hotplug.withheld;
	const char *message = answer->refusal.error.message;
	struct cw_error holders;

	if (code != -ENOSPC || !withheld->count)
		return cw_fail(error, code, "%s", message);
	return cw_fail(error, code, "%s (%s)", message, cw_withheld_describe(withheld, &holders));
}

static void warn_of_devices(const struct cw_daemon *daemon, const struct cw_run_request *run,
			    const struct cw_answer *answer)
{
	struct cw_error why = {
		"the device had no say, because this container has no CPUs of its own"
	};

	if ((run->demand.device_count && !answer->exclusive) ||
	    cw_locality_is_poor(cw_ledger_topology(daemon->ledger), &answer->cpus,
				cw_locality_cause(&run->demand.cpuset), run->demand.device_nodes,
				run->demand.device_count, &why))
		(void)json_array_append_new(run->warnings, json_string(why.message));
}

static bool must_wait_for_survey(struct cw_daemon *daemon, const struct cw_run_request *run,
				 const struct cw_control_caller *caller)
{
	if (!run->demand.cpu_milli || run->demand.cpu_milli % 1000 != 0)
		return false;
	if (!caller->has_waited)
		cw_survey_prepare(&daemon->survey);
	return caller->may_wait && cw_survey_is_busy(&daemon->survey);
}

static int place(struct cw_daemon *daemon, const json_t *request,
		 const struct cw_control_caller *caller, json_t **reply, struct cw_error *error)
{
	bool is_resize = strcmp(cw_json_text(request, "command"), "resize") == 0;
	json_auto_t *warnings = json_array();
	struct cw_run_request run;
	bool lacks_real_time;
	struct cw_answer answer;
	int r = check_may_place(daemon, error);

	if (r == 0)
		r = cw_control_read_run(request, &run, error);
	if (r == 0)
		r = cw_daemon_check_tuning(
			daemon, &(struct cw_container_info){ .demand = run.demand }, error);
	if (r < 0)
		return r;
	if (must_wait_for_survey(daemon, &run, caller))
		return CW_CONTROL_LATER;
	run.pid = caller->pid;
	run.warnings = warnings;
	r = is_resize ? cw_run_resize(daemon->run, run.name, run.demand.cpu_milli, &answer)
		      : cw_run_start(daemon->run, &run, &answer);
	if (r < 0)
		return explain_refusal(daemon, r, &answer, error);
	lacks_real_time = answer.exclusive && !is_resize && !run.in_real_time &&
			  cw_owned_cgroup_denies_real_time(&daemon->hierarchy);
	if (lacks_real_time && !CW_TAKE(daemon->has_advised_on_real_time, true))
		cw_log_info(CW_REAL_TIME_ADVICE);
	warn_of_devices(daemon, &run, &answer);
	*reply = json_pack("{ss so sb sb sb sO}", "name", run.name, "cpus",
			   cw_json_from_cpuset(&answer.cpus), "exclusive", answer.exclusive,
			   "shielded", cw_shields_cover_host(&daemon->shields), "realtime_denied",
			   lacks_real_time, "warnings", warnings);
	if (answer.exclusive)
		(void)cw_owner_cpus_add_to_json(*reply, &answer.owner);
	cw_daemon_warn_of_tuning(daemon, answer.cgroup_id, cw_json_at(*reply, "warnings"));
	return 0;
}

static bool must_wait_for_memory(struct cw_daemon *daemon, const struct cw_control_caller *caller)
{
	if (!caller->has_waited)
		cw_memory_watch_refresh(daemon->memory_watch, daemon->allocator, 0);
	return caller->may_wait && cw_memory_watch_is_busy(daemon->memory_watch);
}

static int describe(struct cw_daemon *daemon, json_t **reply, struct cw_error *error)
{
	*reply = cw_daemon_status(daemon);
	return *reply ? 0 : cw_fail_oom(error);
}

static int give_settings(const struct cw_daemon *daemon, json_t **reply, struct cw_error *error)
{
	*reply = json_pack("{so so}", "record",
			   cw_settings_record(daemon->settings, daemon->reload.gathered),
			   "bad_settings", cw_json_from_text(daemon->reload.fault.message));
	return *reply ? 0 : cw_fail(error, -EINVAL, "this agent cannot give its settings");
}

static int resume(struct cw_daemon *daemon, struct cw_error *error)
{
	int r = cw_daemon_set_paused(daemon, CW_PAUSED_BY_COMMAND, false, error);

	if (r < 0 || !daemon->paused[CW_PAUSED_BY_ANNOTATION])
		return r;
	/* Without an API server, nothing else could ever end the annotation's pause. */
	if (!daemon->settings->node_name)
		return cw_daemon_set_paused(daemon, CW_PAUSED_BY_ANNOTATION, false, error);
	return cw_fail(error, -EPERM,
		       "still paused by the node's annotation; run: kubectl annotate node %s %s-",
		       daemon->settings->node_name, CW_PAUSE_ANNOTATION);
}

int cw_daemon_handle_command(void *context, const json_t *request,
			     const struct cw_control_caller *caller, json_t **reply,
			     struct cw_error *error)
{
	const char *command = cw_json_text(request, "command");
	struct cw_daemon *daemon = context;

	if (strcmp(command, "status") == 0)
		return must_wait_for_memory(daemon, caller) ? CW_CONTROL_LATER
							    : describe(daemon, reply, error);
	if (strcmp(command, "kubelet-state") == 0)
		return cw_cluster_kubelet_state(daemon->cluster, reply, error);
	if (strcmp(command, "settings") == 0)
		return give_settings(daemon, reply, error);
	if (strcmp(command, "events") == 0)
		return cw_daemon_list_events(daemon, request, reply, error);
	if (strcmp(command, "history") == 0)
		return cw_daemon_show_history(daemon, request, reply, error);
	if (strcmp(command, "run") == 0 || strcmp(command, "resize") == 0)
		return place(daemon, request, caller, reply, error);
	if (cw_text_has_word("pin try-pin unpin reload try-workloads", command))
		return check_may_place(daemon, error)
			       ?: cw_daemon_change_pins(daemon, request, caller->ticket, error);
	if (strcmp(command, "starting") == 0)
		return cw_daemon_take_starting(daemon, request, reply);
	if (strcmp(command, "pause") == 0)
		return cw_daemon_set_paused(daemon, CW_PAUSED_BY_COMMAND, true, error);
	if (strcmp(command, "resume") == 0)
		return resume(daemon, error);
	return cw_fail(error, -EOPNOTSUPP, "this agent has no command '%.64s'; upgrade it",
		       command);
}
