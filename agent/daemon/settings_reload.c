#include "daemon/settings_reload.h"

#include <string.h>

#include "base/log.h"
#include "daemon/mode.h"
#include "settings/record.h"

/* The API server forgets an Event after an hour. */
#define REMINDER_NS (1800 * CW_SECOND)

static void keep_as_good(const struct cw_daemon *daemon)
{
	const struct cw_node_settings *settings = daemon->settings;
	json_auto_t *record = NULL;
	struct cw_error error;

	if (!settings->keeps_last_good || *settings->mismatch.message)
		return;
	record = cw_settings_record(settings, daemon->reload.gathered);
	if (!record)
		cw_log_warning(
			"these settings cannot be kept as the last good ones: they are not UTF-8");
	else if (cw_last_good_write(settings->data_dir, record, &error) < 0)
		cw_log_warning("%s; bad settings will stop the next agent", error.message);
}

static void report_fault(struct cw_daemon *daemon)
{
	struct cw_incident incident = { CW_KIND_BAD_SETTINGS, .noticed_ns = cw_now(), .cpu = -1 };

	daemon->reload.reported_ns = cw_now();
	cw_incident_set_reported(&incident, daemon->reload.fault.message);
	cw_channels_post(&daemon->channels, &incident);
}

/* A NULL `fault` means that the settings are good again. */
static void set_fault(struct cw_daemon *daemon, const struct cw_error *fault)
{
	struct cw_error before =
		CW_TAKE(daemon->reload.fault, fault ? *fault : (struct cw_error){ "" });

	if (fault && strcmp(before.message, fault->message) != 0)
		report_fault(daemon);
	else if (!fault && *before.message)
		cw_log_info("the settings are good again");
}

static int apply(struct cw_daemon *daemon, const struct cw_settings_update *update,
		 struct cw_error *error)
{
	static const struct cw_error cause = { "CPUs are reserved now; exiting, to start again in "
					       "the role that fits" };
	const struct cw_request request = { CW_REQUEST_CONFIGURE, .config = &update->policy };
	struct cw_cpuset reservation = update->policy.reserved_cpus;
	struct cw_answer answer;

	if (daemon->settings->lacks_reservation && update->has_reservation)
		cw_daemon_fail(daemon, -EAGAIN, &cause);
	if (update->needs_restart)
		cw_log_warning("%s has changed, which takes effect when the agent next starts",
			       update->needs_restart);
	if (update->policy.cpu_policy != cw_ledger_config(daemon->ledger)->cpu_policy)
		return 0;
	if (cw_emit(&daemon->sink, &request, &answer) < 0)
		return cw_fail(error, -EINVAL, "%s", answer.refusal.error.message);
	cw_log_info("the settings have changed, and reserve CPUs '%s'; owners keep theirs",
		    CW_CPULIST(&reservation));
	return 0;
}

static void reread(struct cw_daemon *daemon, const struct cw_kubelet *kubelet)
{
	struct cw_settings_reload *reload = &daemon->reload;
	struct cw_settings_update update = { 0 };
	struct cw_error error;
	int r = cw_node_settings_reload(daemon->settings, kubelet, reload->gathered, &update,
					&error);

	if (r > 0 && (r = apply(daemon, &update, &error)) == 0) {
		update.gathered = CW_TAKE(reload->gathered, update.gathered);
		keep_as_good(daemon);
	}
	json_decref(update.gathered);
	if (cw_is_shortage(r))
		cw_settings_watch_repeat(&reload->watch);
	else
		set_fault(daemon, r < 0 ? &error : NULL);
}

void cw_daemon_follow_settings(struct cw_daemon *daemon)
{
	struct cw_settings_reload *reload = &daemon->reload;
	const struct cw_kubelet *kubelet = cw_settings_watch_poll(&reload->watch);

	if (kubelet)
		reread(daemon, kubelet);
	if (*reload->fault.message && cw_now() - reload->reported_ns >= REMINDER_NS)
		report_fault(daemon);
}

void cw_daemon_start_settings_reload(struct cw_daemon *daemon)
{
	const struct cw_node_settings *settings = daemon->settings;
	struct cw_error error;

	daemon->reload.gathered = json_incref(settings->gathered);
	cw_settings_watch_start(&daemon->reload.watch, settings);
	if (settings->record) {
		set_fault(daemon, &settings->bad_settings);
		return;
	}
	keep_as_good(daemon);
	/*
	 * Even if these flags could not be recorded, an earlier agent's flags must not come back.
	 */
	if (cw_last_good_supersede(settings, &error) < 0)
		cw_log_warning("%s; bad settings would bring back the flags in it", error.message);
}

void cw_settings_reload_stop(struct cw_settings_reload *reload)
{
	cw_settings_watch_stop(&reload->watch);
	json_decref(CW_TAKE_PTR(reload->gathered));
}
