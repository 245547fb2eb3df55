#include "daemon/service.h"

#include <malloc.h>
#include <systemd/sd-daemon.h>

#include "base/events.h"
#include "base/log.h"
#include "daemon/cluster.h"
#include "daemon/conditions.h"
#include "daemon/status.h"
#include "daemon/systemd_sync.h"

/* An agent that only observes has granted nothing, and a dashboard must not show that it has. */
static void leave_out_grants(struct cw_snapshot *snapshot)
{
	snapshot->shared = cw_cpuset_or(&snapshot->shared, &snapshot->exclusive);
	snapshot->exclusive = (struct cw_cpuset){ 0 };
	snapshot->pinning_requests = snapshot->pinning_errors = 0;
	for (size_t i = 0; i < snapshot->container_count; i++) {
		struct cw_container_view *view = &snapshot->containers[i];

		if (view->owner || view->placement == CW_PLACEMENT_UNPLACED)
			*view = (struct cw_container_view){ view->info, CW_PLACEMENT_SHARED,
							    .status = view->status };
	}
}

static int render_metrics(void *context, struct evbuffer *out)
{
	struct cw_daemon *daemon = context;
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_daemon_snapshot(daemon);
	CW_AUTO(cw_subjects_clear) struct cw_subjects subjects = { 0 };
	struct cw_metrics_input input = {
		.subjects = &subjects,
		.snapshot = snapshot,
		.shields = daemon->shields.status,
		.intrusions_dropped = cw_meters_intrusions_dropped(cw_bpf_meters(daemon->bpf)),
		.authors_dropped = cw_bpf_sources_dropped(daemon->bpf),
		.sharers = cw_sharers_totals(daemon->sharers),
		.history_dropped = cw_history_dropped(daemon->history) + daemon->events_not_stored,
		.topology = cw_ledger_topology(daemon->ledger),
		.checkpoint_errors = daemon->saver.errors,
		.systemd_connected = cw_systemd_sync_is_connected(daemon->systemd),
	};
	int r = snapshot ? cw_bpf_read_counters(daemon->bpf, &input.bpf) : -ENOMEM;

	if (r == 0 && daemon->settings->role == CW_ROLE_REHEARSE)
		leave_out_grants(snapshot);
	else if (r == 0)
		r = cw_daemon_read_conditions(daemon, snapshot, &subjects);
	if (r < 0)
		return r;
	/* The result is for the next scrape. Anyone may scrape, so no scrape waits for this. */
	cw_memory_watch_refresh(daemon->memory_watch, daemon->allocator, CW_SECOND);
	cw_cluster_describe(daemon->cluster, &input);
	cw_metrics_render(out, &input);
	return 0;
}

static bool is_ready(void *context)
{
	struct cw_daemon *daemon = context;

	/* This returns only if the enforcer's thread is alive. */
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

int cw_daemon_start_watchdog(struct cw_daemon *daemon, struct cw_error *error)
{
	uint64_t timeout_us;

	if (sd_watchdog_enabled(0, &timeout_us) > 0) {
		daemon->watchdog_timer = cw_event_every(
			daemon->base, timeout_us * CW_MICROSECOND / 4, feed_watchdog, daemon);
		if (!daemon->watchdog_timer)
			return cw_fail_oom(error);
	}
	return 0;
}

static void log_ready(struct cw_daemon *daemon)
{
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_daemon_snapshot(daemon);

	if (!snapshot)
		return;
	if (*daemon->settings->mismatch.message)
		cw_log_warning("only observing on this node: %s",
			       daemon->settings->mismatch.message);
	else if (daemon->settings->allocator == CW_ALLOCATOR_AUTO && daemon->cluster &&
		 !snapshot->following)
		cw_log_info(
			"kubelet does not pin CPUs on this node; it takes --allocator agent to do "
			"more than observe");
	cw_log_info("ready: %s; policy %s, allocated by %s; reserved CPUs '%s'; %zu containers; "
		    "metrics on %s",
		    cw_mode_name(snapshot->mode), cw_cpu_policy_name(snapshot->policy),
		    snapshot->following ? "kubelet" : "agent", CW_CPULIST(&snapshot->reserved),
		    snapshot->container_count, cw_http_address(daemon->http));
}

void cw_daemon_announce_ready(void *daemon)
{
	(void)sd_notify(0, "READY=1");
	log_ready(daemon);
	/* Loading BPF and the topology takes far more memory than is kept. */
	(void)malloc_trim(0);
}

void cw_daemon_notify_stopping(void)
{
	(void)sd_notify(0, "STOPPING=1");
}
