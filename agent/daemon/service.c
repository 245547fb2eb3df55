#include "daemon/service.h"

#include <systemd/sd-daemon.h>

#include "base/events.h"
#include "daemon/cluster.h"
#include "daemon/reports.h"
#include "daemon/systemd_sync.h"

static int render_metrics(void *context, struct evbuffer *out)
{
	struct cw_daemon *daemon = context;
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_daemon_snapshot(daemon);
	struct cw_metrics_input input = {
		.snapshot = snapshot,
		.shields = daemon->shields.status,
		.intrusions_dropped = cw_meters_intrusions_dropped(cw_bpf_meters(daemon->bpf)),
		.history_dropped = cw_history_dropped(daemon->history) + daemon->events_not_stored,
		.topology = cw_ledger_topology(daemon->ledger),
		.checkpoint_errors = daemon->saver.errors,
		.systemd_connected = cw_systemd_sync_is_connected(daemon->systemd),
	};
	int r = snapshot ? cw_bpf_read_counters(daemon->bpf, &input.bpf) : -ENOMEM;

	if (r < 0)
		return r;
	cw_cluster_describe(daemon->cluster, &input);
	cw_metrics_render(out, &input);
	return 0;
}

static bool is_ready(void *context)
{
	struct cw_daemon *daemon = context;

	/* This returns only if the other thread is alive. */
	cw_enforcer_read(daemon->enforcer, NULL, 0, NULL);
	return cw_daemon_is_ready(daemon);
}

static bool has_bad_settings(void *context)
{
	const struct cw_daemon *daemon = context;

	return daemon->settings->keeps_last_good && *daemon->reload.fault.message;
}

struct cw_http_handlers cw_daemon_http_handlers(struct cw_daemon *daemon)
{
	return (struct cw_http_handlers){ render_metrics, is_ready, has_bad_settings, daemon };
}

static CW_CALLBACK(feed_watchdog, daemon)
{
	if (is_ready(daemon))
		(void)sd_notify(0, "WATCHDOG=1");
}

int cw_daemon_notify_ready(struct cw_daemon *daemon, struct cw_error *error)
{
	uint64_t timeout_us;

	if (sd_watchdog_enabled(0, &timeout_us) > 0) {
		daemon->watchdog_timer = cw_event_every(
			daemon->base, timeout_us * CW_MICROSECOND / 4, feed_watchdog, daemon);
		if (!daemon->watchdog_timer)
			return cw_fail_oom(error);
	}
	(void)sd_notify(0, "READY=1");
	return 0;
}

void cw_daemon_notify_stopping(void)
{
	(void)sd_notify(0, "STOPPING=1");
}
