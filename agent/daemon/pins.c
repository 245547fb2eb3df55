#include "daemon/pins.h"

#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "daemon/commit.h"
#include "daemon/machine.h"
#include "daemon/service.h"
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

void cw_daemon_answer_pins(void *context)
{
	struct cw_daemon *daemon = context;
	json_auto_t *waiting = CW_TAKE_PTR(daemon->pin_replies);
	json_t *each;
	size_t i;

	json_array_foreach(waiting, i, each) {
		json_t *reply = cw_json_at(each, "reply");

		cw_overrides_list(daemon->overrides,
				  (uint64_t)json_integer_value(cw_json_at(each, "since")),
				  cw_json_at(reply, "warnings"));
		cw_control_reply(daemon->control,
				 (uint64_t)json_integer_value(cw_json_at(each, "ticket")), reply,
				 NULL);
	}
}

static void finished(void *context, const struct cw_pins_result *result)
{
	struct cw_daemon *daemon = context;

	if (result->code == 0 && result->pinned_ns) {
		cw_daemon_warn_of_partition(daemon, result->cgroup_id,
					    cw_json_at(result->reply, "warnings"));
		(void)json_object_set_new(result->reply, "shielded",
					  json_boolean(cw_shields_cover_host(&daemon->shields)));
		daemon->pin_replies = daemon->pin_replies ?: json_array();
		if (json_array_append_new(
			    daemon->pin_replies,
			    json_pack("{sI sI sO}", "ticket", (json_int_t)result->ticket, "since",
				      (json_int_t)result->pinned_ns, "reply", result->reply)) ==
		    0) {
			if (!cw_overrides_is_busy(daemon->overrides))
				cw_daemon_answer_pins(daemon);
			return;
		}
	}
	cw_control_reply(daemon->control, result->ticket, result->reply,
			 result->code < 0 ? &result->error : NULL);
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

static int pin(struct cw_daemon *daemon, const json_t *request, uint64_t ticket,
	       struct cw_error *error)
{
	struct cw_pin_spec spec;
	int r = cw_pin_spec_from_json(request, &spec, error);

	r = r ?: cw_daemon_check_tuning(daemon, &spec.demand.tuning, error);
	return r ?: cw_pins_pin(daemon->pins, &spec, ticket, error);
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
	if (strcmp(command, "reload") == 0)
		r = cw_pins_reload(daemon->pins, ticket, error);
	else
		r = (strcmp(command, "pin") == 0 ? pin : unpin)(daemon, request, ticket, error);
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
		(void)cw_pins_reload(daemon->pins, 0, &(struct cw_error){ "" });
	}
}
