#include "daemon/pins.h"

#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "daemon/commit.h"
#include "daemon/machine.h"
#include "source/pin/workloads.h"

static void spread_pools(void *daemon)
{
	cw_daemon_spread_pools(daemon);
}

static void wake_clients(void *context)
{
	const struct cw_daemon *daemon = context;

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
		.ledger = daemon->ledger,
		.sink = daemon->sink,
		.data_dir = settings->data_dir,
		.workloads = settings->workloads,
		.workloads_may_be_missing = settings->workloads == settings->default_workloads,
		.tolerates_bad_workloads = settings->keeps_last_good,
		.reads_labels = settings->reads_labels,
		.period_ns = settings->period_ns,
		.may_write = cw_daemon_may_write,
		.cgroups_changed = spread_pools,
		.engine_answered = wake_clients,
		.report = report,
		.context = daemon,
	};

	if (!settings->observe && !settings->follows_kubelet && cw_daemon_is_static(daemon))
		return cw_pins_new(daemon->base, &config, &daemon->pins, error);
	warn_if_declared(settings);
	return 0;
}

static int pin(struct cw_daemon *daemon, const json_t *request, uint64_t asked_ns, json_t **reply,
	       struct cw_error *error)
{
	struct cw_pin_spec spec;
	int r = cw_pin_spec_from_json(request, &spec, error);

	if (r == 0)
		r = cw_daemon_check_tuning(daemon, &spec.tuning, error);
	if (r == 0)
		r = cw_pins_pin(daemon->pins, &spec, asked_ns, reply, error);
	if (r < 0)
		return r == -EINPROGRESS ? CW_CONTROL_LATER : r;
	/* A reload of systemd may have emptied cpusets that the shield had written. */
	cw_daemon_spread_pools(daemon);
	cw_daemon_warn_of_partition(daemon,
				    cw_pins_cgroup_id(daemon->pins, cw_json_text(*reply, "target")),
				    cw_json_at(*reply, "warnings"));
	cw_overrides_finish(daemon->overrides, cw_json_at(*reply, "warnings"));
	(void)json_object_set_new(*reply, "shielded",
				  json_boolean(cw_shields_cover_host(&daemon->shields)));
	return 0;
}

static int reload(struct cw_daemon *daemon, struct cw_error *error)
{
	int r = cw_pins_reload(daemon->pins, error);

	if (r < 0)
		cw_log_error("%s", error->message);
	else
		cw_log_info("reloaded %s", daemon->settings->workloads);
	cw_daemon_spread_pools(daemon);
	return r;
}

int cw_daemon_change_pins(struct cw_daemon *daemon, const json_t *request, uint64_t asked_ns,
			  json_t **reply, struct cw_error *error)
{
	const char *command = cw_json_text(request, "command");
	struct cw_pin_workload workload;
	int r;

	if (!daemon->pins)
		return cw_fail(error, -EPERM, "pins need the CPU manager policy static");
	if (strcmp(command, "pin") == 0)
		return pin(daemon, request, asked_ns, reply, error);
	if (strcmp(command, "reload") == 0)
		return reload(daemon, error);
	r = cw_pin_workload_parse(cw_json_text(request, "target"), &workload, error);
	return r < 0 ? r : cw_pins_unpin(daemon->pins, &workload, reply, error);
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
		(void)reload(daemon, &(struct cw_error){ "" });
	}
}
