#include "daemon/pins.h"

#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "daemon/commit.h"
#include "daemon/machine.h"
#include "daemon/service.h"
#include "source/pin/hook.h"
#include "source/pin/vm.h"
#include "source/pin/workloads.h"

static void spread_pools(void *daemon)
{
	cw_daemon_spread_pools(daemon);
}

static struct cw_cpuset shielded_cpus(void *context)
{
	const struct cw_daemon *daemon = context;

	return cw_shields_cover_host(&daemon->shields) ? daemon->orders.exclusive
						       : (struct cw_cpuset){ 0 };
}

static bool is_awaited(void *daemon, uint64_t ticket)
{
	return cw_control_is_awaited(((struct cw_daemon *)daemon)->control, ticket);
}

static void finished(void *context, const struct cw_pins_result *result)
{
	struct cw_daemon *daemon = context;
	json_t *warnings = cw_json_at(result->reply, "warnings");
	bool is_shielded = cw_shields_cover_host(&daemon->shields);

	if (result->code == 0 && result->is_pin) {
		cw_daemon_warn_of_tuning(daemon, result->cgroup_id, warnings);
		(void)json_object_set_new(result->reply, "shielded", json_boolean(is_shielded));
		if (!is_shielded)
			(void)json_array_append_new(
				warnings, json_sprintf(CW_SHIELD_ADVICE,
						       cw_json_text(result->reply, "cpus")));
	}
	cw_daemon_keep_hook(daemon);
	cw_control_reply(daemon->control, result->ticket, result->reply,
			 result->code < 0 ? &result->error : NULL);
}

static bool is_surveying(void *daemon)
{
	return cw_survey_is_busy(&((struct cw_daemon *)daemon)->survey);
}

static void on_surveyed(void *context)
{
	struct cw_daemon *daemon = context;

	if (daemon->pins)
		cw_pins_go_on(daemon->pins);
	cw_control_wake(daemon->control);
}

static void report(void *context, const struct cw_incident *incident)
{
	struct cw_daemon *daemon = context;

	cw_channels_post(&daemon->channels, incident);
}

static void warn_if_declared(const struct cw_node_settings *settings)
{
	CW_AUTO(cw_workloads_clear) struct cw_workloads workloads = { 0 };

	if (cw_workloads_read(&workloads, settings->workloads, true, &(struct cw_error){ "" }) <
		    0 ||
	    workloads.count)
		cw_log_warning("%s has no effect, because this agent gives out no CPUs",
			       settings->workloads);
}

int cw_daemon_open_pins(struct cw_daemon *daemon, struct cw_error *error)
{
	const struct cw_node_settings *settings = daemon->settings;
	const struct cw_pins_config config = {
		.hierarchy = &daemon->hierarchy,
		.trees = &settings->trees,
		.topology = cw_ledger_topology(daemon->ledger),
		.bus = daemon->bus,
		.sink = daemon->sink,
		.data_dir = settings->data_dir,
		.workloads = settings->workloads,
		.workloads_may_be_missing = settings->workloads == settings->default_workloads,
		.tolerates_bad_workloads = settings->keeps_last_good,
		.reads_labels = settings->reads_labels,
		.period_ns = settings->period_ns,
		.may_write = cw_daemon_may_write,
		.cgroups_changed = spread_pools,
		.shielded_cpus = shielded_cpus,
		.started = cw_daemon_announce_ready,
		.is_surveying = is_surveying,
		.is_awaited = is_awaited,
		.finished = finished,
		.report = report,
		.context = daemon,
	};

	if (settings->role == CW_ROLE_ALLOCATE && cw_daemon_is_static(daemon))
		return cw_pins_new(daemon->base, &config, &daemon->pins, error);
	warn_if_declared(settings);
	return 0;
}

int cw_daemon_start_survey(struct cw_daemon *daemon)
{
	const struct cw_survey_config config = {
		.site = &daemon->shields.site,
		.bus = daemon->bus,
		.pins = daemon->pins,
		.covers_machine = cw_node_settings_cover_machine(daemon->settings) &&
				  (daemon->run || cw_shields_cover_host(&daemon->shields)),
		.caught_up = on_surveyed,
		.report = report,
		.context = daemon,
	};
	int r = cw_survey_start(&daemon->survey, daemon->base, &config);

	/* Most nodes of a cluster never pin anything, and need not ask systemd. */
	if (r == 0 && (cw_shields_cover_host(&daemon->shields) || !daemon->settings->watches_pods))
		cw_survey_prepare(&daemon->survey);
	return r;
}

void cw_daemon_keep_hook(struct cw_daemon *daemon)
{
	struct cw_error error;

	if (!daemon->survey.config.covers_machine || !cw_daemon_may_write(daemon))
		return;
	if (!daemon->pins || !cw_pins_need_hook(daemon->pins))
		cw_hook_remove(daemon->settings->socket);
	else if (cw_hook_install(daemon->settings->socket, &error) < 0 &&
		 !CW_TAKE(daemon->has_failed_to_hook, true))
		cw_log_warning("%s, so Podman's containers are placed just after they start",
			       error.message);
}

int cw_daemon_take_starting(struct cw_daemon *daemon, const json_t *request, json_t **reply)
{
	bool is_unknown = false;

	if (daemon->pins && cw_daemon_is_ready(daemon) && cw_daemon_may_write(daemon)) {
		cw_cgroup_events_catch_up(daemon->cgroup_events);
		is_unknown = !cw_pins_place_starting(daemon->pins, cw_json_text(request, "id"),
						     cw_json_at(request, "container"));
		/*
		 * A container that is not pinned must be off the exclusive CPUs before it starts.
		 */
		cw_daemon_shield_host(daemon);
	}
	*reply = json_pack("{sb}", "unknown", is_unknown);
	return 0;
}

void cw_daemon_offer_to_pins(struct cw_daemon *daemon)
{
	if (!cw_allocator_has_waiting_hold(daemon->allocator) || !cw_daemon_may_write(daemon) ||
	    cw_survey_look(&daemon->survey, NULL, &(struct cw_error){ "" }) < 0)
		return;
	(void)cw_emit(&daemon->sink, &(struct cw_request){ .type = CW_REQUEST_RETRY }, NULL);
	cw_survey_prepare(&daemon->survey);
}

static int pin(struct cw_daemon *daemon, const json_t *request, uint64_t ticket,
	       struct cw_error *error)
{
	struct cw_pin_spec spec;
	int r = cw_pin_spec_from_json(request, &spec, error);

	r = r
		    ?: cw_daemon_check_tuning(daemon,
					      &(struct cw_container_info){
						      .demand = spec.demand,
						      .is_vm = cw_pin_names_vm(&spec.workload) },
					      error);
	return r
		       ?: cw_pins_pin(daemon->pins, &spec,
				      strcmp(cw_json_text(request, "command"), "pin") != 0, ticket,
				      error);
}

static int unpin(struct cw_daemon *daemon, const json_t *request, uint64_t ticket,
		 struct cw_error *error)
{
	struct cw_pin_workload workload;
	int r = cw_pin_workload_parse(cw_json_text(request, "target"), &workload, error);

	return r ?: cw_pins_unpin(daemon->pins, &workload, ticket, error);
}

int cw_daemon_change_pins(struct cw_daemon *daemon, const json_t *request, uint64_t ticket,
			  struct cw_error *error)
{
	const char *command = cw_json_text(request, "command");
	int r;

	if (!daemon->pins)
		return cw_fail(error, -EPERM, "pins need the CPU manager policy static");
	cw_survey_prepare(&daemon->survey);
	if (strcmp(command, "try-workloads") == 0)
		r = cw_pins_try_workloads(daemon->pins, cw_json_text(request, "workloads"), ticket,
					  error);
	else if (strcmp(command, "reload") == 0)
		r = cw_pins_reload(daemon->pins, ticket, error);
	else
		r = (strcmp(command, "unpin") == 0 ? unpin : pin)(daemon, request, ticket, error);
	return r ?: CW_CONTROL_DEFERRED;
}

void cw_daemon_reload(struct cw_daemon *daemon)
{
	if (!daemon->pins) {
		cw_log_info("there is nothing to reload, because this agent gives out no CPUs");
	} else if (!cw_daemon_is_ready(daemon)) {
		cw_pins_reload_later(daemon->pins);
	} else if (!cw_daemon_may_write(daemon)) {
		cw_log_info("%s will be reloaded when the agent resumes",
			    daemon->settings->workloads);
		cw_pins_reload_later(daemon->pins);
	} else {
		cw_survey_prepare(&daemon->survey);
		(void)cw_pins_reload(daemon->pins, 0, &(struct cw_error){ "" });
	}
}
