#include "daemon/tick.h"

#include "base/events.h"
#include "daemon/cluster.h"
#include "daemon/commit.h"
#include "daemon/fleet.h"
#include "daemon/history_commands.h"
#include "daemon/machine.h"
#include "daemon/mode.h"
#include "daemon/pins.h"
#include "daemon/reports.h"
#include "daemon/state_dir.h"

#define TICK_NS CW_SECOND

/* The role is chosen at start, so exit and let the service manager or kubelet restart the agent. */
static void check_mismatch(struct cw_daemon *daemon)
{
	static const struct cw_error cause = { "kubelet's CPU manager policy has changed; exiting, "
					       "to start again in the role that fits" };

	if (*daemon->settings->mismatch.message &&
	    cw_node_settings_kubelet_has_changed(daemon->settings))
		cw_daemon_fail(daemon, -EAGAIN, &cause);
}

static CW_CALLBACK(tick, context)
{
	struct cw_daemon *daemon = context;
	bool is_shielded = cw_shields_cover_host(&daemon->shields), host_has_intruded;

	if (!cw_daemon_is_ready(daemon))
		return;
	cw_hotplug_check(&daemon->hotplug);
	/* A CPU that goes and comes back can leave its partition invalid, and nothing says so. */
	if (cw_daemon_has_partitions(daemon))
		cw_enforcer_doubt_partitions(daemon->enforcer, daemon->hotplug.root_cpus);
	cw_daemon_keep_state(daemon);
	cw_daemon_follow_settings(daemon);
	cw_cluster_check(daemon->cluster);
	cw_daemon_read_meters(daemon);
	cw_fleet_check(daemon->fleet);
	host_has_intruded = cw_intrusions_take_host(daemon->intrusions);
	if (host_has_intruded && !is_shielded)
		cw_cluster_tell_of_host(daemon->cluster);
	/*
	 * A host process on an exclusive CPU, despite the shield, means that the shield has a gap.
	 */
	if ((host_has_intruded && is_shielded) || daemon->fences.is_behind ||
	    cw_now() - daemon->swept_ns >= daemon->settings->period_ns) {
		cw_daemon_spread_pools(daemon);
		cw_daemon_offer_to_pins(daemon);
		cw_daemon_keep_hook(daemon);
		check_mismatch(daemon);
		daemon->swept_ns = cw_now();
	}
	for (int topic = 0; topic < CW_TOPIC_COUNT; topic++)
		cw_incident_log_flush(&daemon->logs[topic]);
	cw_channels_log_dropped(&daemon->channels);
}

int cw_daemon_start_ticks(struct cw_daemon *daemon)
{
	daemon->swept_ns = cw_now();
	daemon->tick_timer = cw_event_every(daemon->base, TICK_NS, tick, daemon);
	return daemon->tick_timer ? 0 : -ENOMEM;
}
