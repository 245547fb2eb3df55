/* Answers those who watch the agent: scrapers, probes and the service manager. */
#include <systemd/sd-daemon.h>

#include "base/events.h"
#include "daemon/state.h"

static int render_metrics(void *context, struct evbuffer *out)
{
	struct cw_agent *agent = context;
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_agent_settled_snapshot(agent);
	struct cw_metrics_input input = {
		.snapshot = snapshot,
		.shields = agent->shields,
		.stints_dropped = cw_meters_stints_dropped(cw_bpf_meters(agent->bpf)),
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

static CW_CALLBACK(feed_watchdog, agent)
{
	if (is_ready(agent))
		(void)sd_notify(0, "WATCHDOG=1");
}

int cw_agent_notify_ready(struct cw_agent *agent, struct cw_error *error)
{
	uint64_t timeout_us;

	if (sd_watchdog_enabled(0, &timeout_us) > 0) {
		agent->watchdog_timer = cw_event_every(agent->base, timeout_us * CW_MICROSECOND / 4,
						       feed_watchdog, agent);
		if (!agent->watchdog_timer)
			return cw_fail_oom(error);
	}
	(void)sd_notify(0, "READY=1");
	return 0;
}

void cw_agent_notify_stopping(void)
{
	(void)sd_notify(0, "STOPPING=1");
}
