/* What the files of the daemon share. All of it belongs to the main thread. */
#pragma once

#include "allocate/allocator.h"
#include "base/retry.h"
#include "daemon/accounting.h"
#include "daemon/channels.h"
#include "daemon/fences.h"
#include "daemon/host_watch.h"
#include "daemon/hotplug.h"
#include "daemon/isolcpus_watch.h"
#include "daemon/memory_watch.h"
#include "daemon/saver.h"
#include "daemon/settings_reload.h"
#include "daemon/sharers.h"
#include "daemon/survey.h"
#include "enforce/enforcer.h"
#include "report/incident_log.h"
#include "report/recent.h"
#include "settings/node_settings.h"
#include "shield/keeper.h"
#include "source/kubelet_updates.h"
#include "source/pin/pins.h"

enum cw_pauser {
	CW_PAUSED_BY_COMMAND,
	CW_PAUSED_BY_ANNOTATION,
	CW_PAUSER_COUNT,
};

struct cw_daemon {
	const struct cw_node_settings *settings; /* as they were at the start */
	struct cw_settings_reload reload;
	struct cw_hierarchy hierarchy;
	struct event_base *base;
	struct cw_bpf *bpf;
	struct cw_bus *bus;
	int state_fd; /* stays the same number when the directory is made again */
	bool state_is_lost;
	bool has_advised_on_real_time;
	bool has_failed_to_hook;

	/* The sources of requests. Each emits to `sink`, which is cw_daemon_commit(). */
	struct cw_sink sink;
	struct cw_run *run;         /* NULL if the agent places nothing itself */
	struct cw_pins *pins;       /* also NULL under the policy none */
	struct cw_cluster *cluster; /* NULL unless kubelet's pods are watched */
	struct cw_cgroup_events *cgroup_events;
	struct cw_hotplug hotplug;
	struct cw_kubelet_updates kubelet_updates;
	bool kubelet_is_unreadable;

	/* What a change goes through, in this order. */
	struct cw_survey survey;
	struct cw_ledger *ledger; /* only the allocator changes it */
	struct cw_allocator *allocator;
	struct cw_enforcer *enforcer;
	struct cw_saver saver;
	struct cw_shields shields;
	struct cw_host_watch host_watch;
	struct cw_isolcpus_watch isolcpus_watch;
	struct cw_fences fences;
	struct cw_systemd_sync *systemd; /* NULL where there are no units to keep in step */

	/* commit.c */
	struct cw_pools spread_pools;   /* those that the shields and the fences last followed */
	struct cw_shield_orders orders; /* what the shields last followed */
	struct cw_retry retry;
	_Atomic uint64_t stale_writes_until_ns; /* the enforcer reads it too */
	struct cw_histogram placement_delay;

	/* machine.c */
	bool has_probed;
	struct cw_error no_partitions; /* why partitions are not used here; else empty */

	/* mode.c */
	bool paused[CW_PAUSER_COUNT];
	int failure; /* why it is about to exit: 0 or -errno */
	struct cw_error failure_cause;

	/* Where incidents and reports go. */
	struct cw_channels channels;
	struct cw_incident_log logs[CW_TOPIC_COUNT];
	struct cw_control_server *control;
	struct cw_http *http;
	struct cw_fleet *fleet; /* NULL unless there is an API server */
	struct cw_memory_watch *memory_watch;
	struct event *watchdog_timer;

	/* history_commands.c */
	struct cw_authors authors;
	struct cw_intrusions *intrusions;
	struct cw_accounting *accounting;
	struct cw_sharers *sharers;
	struct cw_recent *recent;
	struct cw_history *history;
	struct cw_rate history_rates[CW_EVENT_CLASSES];
	uint64_t events_not_stored;

	/* tick.c */
	struct event *tick_timer;
	uint64_t swept_ns;
};

static inline bool cw_daemon_is_static(const struct cw_daemon *daemon)
{
	return cw_ledger_config(daemon->ledger)->cpu_policy == CW_CPU_POLICY_STATIC;
}

/* Whether all that was running at start has been found and placed. */
static inline bool cw_daemon_is_ready(const struct cw_daemon *daemon)
{
	return cw_allocator_is_synced(daemon->allocator);
}

/* The one place that decides whether the agent may write. */
static inline enum cw_mode cw_daemon_mode(const struct cw_daemon *daemon)
{
	if (!cw_role_writes(daemon->settings->role) || daemon->kubelet_is_unreadable)
		return CW_MODE_OBSERVING;
	if (daemon->paused[CW_PAUSED_BY_COMMAND] || daemon->paused[CW_PAUSED_BY_ANNOTATION] ||
	    daemon->failure)
		return CW_MODE_PAUSED;
	return CW_MODE_ENFORCING;
}

/* The same, as a callback for the sources. */
static inline bool cw_daemon_may_write(void *daemon)
{
	return cw_daemon_mode(daemon) == CW_MODE_ENFORCING;
}
