/*
 * Starts the agent's parts: first those that can fail on bad input, then those that change the
 * system.
 */
#include "daemon/daemon.h"

#include <signal.h>
#include <string.h>

#include "base/descriptors.h"
#include "base/events.h"
#include "base/host.h"
#include "base/log.h"
#include "daemon/cluster.h"
#include "daemon/commands.h"
#include "daemon/commit.h"
#include "daemon/fleet.h"
#include "daemon/history_commands.h"
#include "daemon/machine.h"
#include "daemon/mode.h"
#include "daemon/own_cpus.h"
#include "daemon/pins.h"
#include "daemon/relay.h"
#include "daemon/service.h"
#include "daemon/state_dir.h"
#include "daemon/systemd_sync.h"
#include "daemon/tick.h"
#include "source/run/run.h"

/* A container and its pod hold up to twelve descriptors. */
#define WANTED_DESCRIPTORS (13 * CW_MAX_CONTAINERS)

/* Long enough for a reload, in which systemd reads every unit again. */
#define SYSTEMD_TIMEOUT_NS (20 * CW_SECOND)

static const char **pinned_cgroups(void *context)
{
	const struct cw_daemon *daemon = context;

	return daemon->pins ? cw_pins_cgroups(daemon->pins) : NULL;
}

static int watch_cpus(struct cw_daemon *daemon, struct cw_error *error)
{
	const struct cw_hotplug_config config = {
		.hierarchy = &daemon->hierarchy,
		.trees = &daemon->settings->trees,
		.cgroup_root = daemon->settings->kubelet_style.cgroup_root,
		.sink = daemon->sink,
		.may_write = cw_daemon_may_write,
		.pinned_cgroups = pinned_cgroups,
		.context = daemon,
	};

	return cw_hotplug_start(&daemon->hotplug, daemon->base, &config,
				&cw_ledger_topology(daemon->ledger)->online, error);
}

static int open_run_tree(struct cw_daemon *daemon, struct cw_error *error)
{
	const struct cw_node_settings *settings = daemon->settings;
	struct cw_cpuset reserved = cw_ledger_reserved(daemon->ledger);
	const struct cw_run_config config = {
		.hierarchy = &daemon->hierarchy,
		.bpf = daemon->bpf,
		.sink = daemon->sink,
		.trees = &settings->trees,
		.period_ns = settings->period_ns,
		.cgroups_per_qos = settings->kubelet_style.cgroups_per_qos,
		.is_static = cw_daemon_is_static(daemon),
		.may_write = cw_daemon_may_write,
		.context = daemon,
		/* On a cluster node `run` is the exception, and its tree would only be clutter. */
		.make_tree = !cw_kubelet_is_present(&settings->kubelet),
		.allocatable_cpus = cw_cpuset_count(&cw_ledger_topology(daemon->ledger)->online) -
				    cw_cpuset_count(&reserved),
	};

	if (settings->role != CW_ROLE_ALLOCATE)
		return 0;
	return cw_run_new(daemon->base, &config, &daemon->run, error);
}

static int prepare(struct cw_daemon *daemon, struct cw_error *error)
{
	const struct cw_node_settings *settings = daemon->settings;
	const struct cw_http_handlers handlers = cw_daemon_http_handlers(daemon);
	int r = cw_host_check_access(error);

	if (r == 0)
		r = cw_node_settings_check_allocator(settings, error);
	if (r == 0)
		r = cw_hierarchy_detect(&daemon->hierarchy, error);
	if (r == 0 && access(settings->state_dir, F_OK) == 0)
		r = cw_daemon_open_state(daemon, error);
	if (r == 0)
		r = cw_control_check_path(settings->socket, error);
	if (r == 0)
		r = cw_daemon_open_pins(daemon, error);
	if (r == 0)
		r = watch_cpus(daemon, error);
	if (r == 0)
		r = cw_bpf_load(&daemon->hierarchy, settings->pin_dir, &daemon->bpf, error);
	if (r == 0)
		r = open_run_tree(daemon, error);
	if (r == 0)
		r = cw_http_listen(daemon->base, settings->metrics_address, &handlers,
				   &daemon->http, error);
	return r;
}

/* Kubelet saves each decision before it acts, so a difference may be a decision not yet read. */
static bool is_stale(void *context, const struct cw_file_stamp *stamp,
		     const struct cw_cpuset *missing)
{
	const struct cw_daemon *daemon = context;

	if (cw_role_follows_kubelet(daemon->settings->role) &&
	    cw_kubelet_has_update(&daemon->kubelet_updates, stamp))
		return true;
	return cw_hotplug_explains(&daemon->hotplug, missing);
}

static int restore_state(struct cw_daemon *daemon, struct cw_error *error)
{
	const struct cw_node_settings *settings = daemon->settings;
	int r = daemon->state_fd < 0 ? cw_daemon_open_state(daemon, error) : 0;

	if (r < 0)
		return r;
	cw_daemon_restore_pauses(daemon);
	daemon->saver = (struct cw_saver){
		.ledger = daemon->ledger,
		.directory = settings->state_dir,
		.dir_fd = daemon->state_fd,
	};
	r = cw_saver_start(&daemon->saver, daemon->base, !cw_role_follows_kubelet(settings->role),
			   error);
	if (r < 0)
		return r;
	return cw_daemon_start_commits(daemon) < 0 ? cw_fail_oom(error) : 0;
}

/* On v1 systemd leaves cpusets alone. */
static bool tells_systemd(const struct cw_daemon *daemon)
{
	return (daemon->settings->watches_pods || daemon->pins) && cw_daemon_is_static(daemon) &&
	       cw_hierarchy_is_v2(&daemon->hierarchy);
}

static int start_enforcer(struct cw_daemon *daemon, struct cw_error *error)
{
	const struct cw_node_settings *settings = daemon->settings;
	int(*pipes)[2] = daemon->channels.pipes;
	const struct cw_enforcer_config config = {
		.hierarchy = &daemon->hierarchy,
		.agent = settings->trees.run_base,
		.bpf = daemon->bpf,
		.period_ns = settings->period_ns,
		.mode = cw_daemon_mode(daemon),
		.on_escape = settings->on_escape,
		.watch_writes = settings->watch_writes,
		/*
		 * The CPUs that an observer would have granted have no real owner, so nothing is
		 * lost.
		 */
		.run_meters = settings->role != CW_ROLE_REHEARSE,
		.is_stale = is_stale,
		.context = daemon,
		.log_fd = pipes[CW_CHANNEL_LOG][1],
		.incident_fd = pipes[CW_CHANNEL_INCIDENTS][1],
		.rewrite_fd = tells_systemd(daemon) ? pipes[CW_CHANNEL_REWRITES][1] : -1,
		.scan_fd = pipes[CW_CHANNEL_SCAN][1],
		.incidents_dropped = &daemon->channels.dropped,
		.stale_writes_until_ns = &daemon->stale_writes_until_ns,
	};

	return cw_enforcer_new(&config, &daemon->enforcer, error);
}

static CW_CALLBACK(spread_pools_again, daemon)
{
	cw_daemon_spread_pools(daemon);
}

/* What follows the pools outside the containers: systemd, the fences and the shields. */
static int start_surroundings(struct cw_daemon *daemon)
{
	const struct cw_node_settings *settings = daemon->settings;
	const struct cw_systemd_sync_config systemd = {
		.bus = daemon->bus,
		.hierarchy = &daemon->hierarchy,
		.trees = &settings->trees,
		.allocator = daemon->allocator,
		.enforcer = daemon->enforcer,
		.mode = cw_daemon_mode(daemon),
		.period_ns = settings->period_ns,
		.on_behind = cw_daemon_on_systemd_behind,
		.context = daemon,
	};

	if (tells_systemd(daemon) &&
	    cw_systemd_sync_new(daemon->base, &systemd, &daemon->systemd) < 0)
		return -ENOMEM;
	if (cw_daemon_is_static(daemon) && !cw_role_follows_kubelet(settings->role))
		cw_fences_init(&daemon->fences, &daemon->hierarchy, &settings->trees,
			       settings->watches_pods && daemon->systemd ? daemon->bus : NULL);
	daemon->shields.site =
		(struct cw_shield_site){ &daemon->hierarchy,
					 &settings->trees,
					 daemon->state_fd,
					 .pin_dir = settings->pin_dir,
					 .irq_exempt = settings->irq_exempt,
					 .units_choices = &daemon->survey.units.choices };
	if (cw_shields_start(&daemon->shields, daemon->base, spread_pools_again, daemon) < 0)
		return -ENOMEM;
	cw_daemon_choose_shields(daemon);
	if (cw_daemon_start_survey(daemon) < 0)
		return -ENOMEM;
	if (!daemon->survey.config.covers_machine)
		return 0;
	return cw_daemon_watch_isolcpus(daemon) ?: cw_daemon_watch_host(daemon);
}

/*
 * Each source but the cluster emits what is running now. On a full node, the earlier sources get
 * their CPUs first.
 */
static int start_sources(struct cw_daemon *daemon, struct cw_error *error)
{
	int r;

	cw_hotplug_check(&daemon->hotplug);
	r = daemon->pins ? cw_pins_adopt(daemon->pins, daemon->cgroup_events, error) : 0;
	if (r == 0 && daemon->run)
		r = cw_run_adopt(daemon->run, error);
	if (r == 0 && daemon->settings->watches_pods)
		r = cw_cluster_new(daemon, &daemon->cluster, error);
	if (r < 0 || !cw_cluster_api(daemon->cluster))
		return r;
	daemon->fleet = cw_fleet_new(daemon, cw_cluster_api(daemon->cluster));
	return daemon->fleet ? 0 : cw_fail_oom(error);
}

static void wake_clients(void *daemon)
{
	cw_control_wake(((struct cw_daemon *)daemon)->control);
}

static int start(struct cw_daemon *daemon, struct cw_error *error)
{
	const struct cw_node_settings *settings = daemon->settings;
	struct cw_cpuset reserved = cw_ledger_reserved(daemon->ledger);
	int r = restore_state(daemon, error);

	if (r == 0)
		r = cw_daemon_start_history(daemon, error);
	if (r == 0)
		r = cw_control_listen(daemon->base, settings->socket, cw_daemon_handle_command,
				      daemon, &daemon->control, error);
	if (r == 0)
		r = cw_daemon_open_channels(daemon, error);
	if (settings->watches_pods && settings->role != CW_ROLE_REHEARSE)
		cw_kubelet_updates_start(&daemon->kubelet_updates, &settings->kubelet);
	if (r == 0)
		r = cw_bpf_start(daemon->bpf, &reserved, settings->watches_pods || daemon->pins,
				 error);
	if (r == 0)
		r = start_enforcer(daemon, error);
	if (r < 0)
		return r;
	daemon->cgroup_events = cw_cgroup_events_new(daemon->base, daemon->bpf);
	daemon->memory_watch =
		cw_memory_watch_new(daemon->base, &daemon->hierarchy, wake_clients, daemon);
	if (!daemon->cgroup_events || !daemon->memory_watch || start_surroundings(daemon) < 0 ||
	    cw_daemon_start_ticks(daemon) < 0)
		return cw_fail_oom(error);
	return start_sources(daemon, error);
}

static int finish_sync(struct cw_daemon *daemon)
{
	CW_AUTO_FREE struct cw_container_info *claimants = NULL;
	struct cw_request request = { .type = CW_REQUEST_SYNCED };
	int r = cw_cluster_list_claimants(daemon->cluster, &claimants, &request.claimant_count);

	request.claimants = claimants;
	return r ?: cw_emit(&daemon->sink, &request, NULL);
}

static int become_ready(struct cw_daemon *daemon, struct cw_error *error)
{
	int r = finish_sync(daemon);

	if (r < 0)
		return cw_fail(error, r, "cannot place what is running: %s", strerror(-r));
	if (daemon->run)
		cw_run_check_soon(daemon->run);
	/* Without a checkpoint, as after a reboot, the owners are known only now. */
	if (cw_role_writes(daemon->settings->role)) {
		const struct cw_pools *pools = cw_allocator_pools(daemon->allocator);
		struct cw_cpuset owned = cw_pools_exclusive(pools);

		r = cw_own_cpus_choose(&pools->reserved, &owned, &daemon->settings->trees, error);
		if (r < 0)
			return r;
	}
	cw_cluster_check(daemon->cluster);
	cw_cluster_tell_of_kubelet(daemon->cluster);
	cw_daemon_start_settings_reload(daemon);
	r = cw_daemon_start_watchdog(daemon, error);
	if (r < 0)
		return r;
	cw_daemon_keep_hook(daemon);
	if (daemon->pins)
		cw_pins_start(daemon->pins);
	else
		cw_daemon_announce_ready(daemon);
	return 0;
}

static void finish_start(struct cw_daemon *daemon, int code, const struct cw_error *cause)
{
	struct cw_error error;

	if (code < 0)
		cw_daemon_fail(daemon, code, cause);
	else if (!daemon->failure && (code = become_ready(daemon, &error)) < 0)
		cw_daemon_fail(daemon, code, &error);
}

static CW_CALLBACK(stop, base)
{
	(void)event_base_loopbreak(base);
}

static CW_CALLBACK(reload, daemon)
{
	cw_daemon_reload(daemon);
}

static int serve(struct cw_daemon *daemon, struct cw_error *error)
{
	CW_AUTO(cw_event_free) struct event *terminate = NULL;
	CW_AUTO(cw_event_free) struct event *interrupt = NULL;
	CW_AUTO(cw_event_free) struct event *hang_up = NULL;
	int r;

	daemon->base = event_base_new();
	if (!daemon->base)
		return cw_fail(error, cw_errno(), "cannot make an event loop: %m");
	daemon->bus = cw_bus_new(daemon->base, SYSTEMD_TIMEOUT_NS);
	/* Catch SIGHUP now, or it would kill a starting agent. It is handled once the loop runs. */
	hang_up = evsignal_new(daemon->base, SIGHUP, reload, daemon);
	if (!daemon->bus || !hang_up || event_add(hang_up, NULL))
		return cw_fail_oom(error);
	(void)signal(SIGPIPE, SIG_IGN);
	cw_log_limit_waiting();
	r = cw_descriptors_raise_limit(WANTED_DESCRIPTORS, error);
	if (r == 0)
		r = prepare(daemon, error);
	if (r == 0)
		r = start(daemon, error);
	if (r < 0)
		return r;

	terminate = evsignal_new(daemon->base, SIGTERM, stop, daemon->base);
	interrupt = evsignal_new(daemon->base, SIGINT, stop, daemon->base);
	if (!terminate || !interrupt || event_add(terminate, NULL) || event_add(interrupt, NULL))
		return cw_fail_oom(error);
	if (daemon->cluster)
		cw_cluster_start(daemon->cluster, finish_start);
	else
		finish_start(daemon, 0, NULL);
	if (event_base_dispatch(daemon->base) < 0)
		return cw_fail(error, cw_errno(), "the event loop failed: %m");
	cw_daemon_notify_stopping();
	cw_cluster_take_leave(daemon->cluster);
	cw_fleet_take_leave(daemon->fleet);
	if (daemon->failure)
		*error = daemon->failure_cause;
	return daemon->failure;
}

static void daemon_clear(struct cw_daemon *daemon)
{
	cw_event_free(&daemon->watchdog_timer);
	cw_event_free(&daemon->tick_timer);
	cw_retry_clear(&daemon->retry);
	cw_systemd_sync_free(&daemon->systemd);
	/* Free the enforcer before the channels, so that its last incidents are still reported. */
	cw_enforcer_free(&daemon->enforcer);
	cw_daemon_close_channels(daemon);
	cw_fleet_free(&daemon->fleet);
	cw_cluster_free(&daemon->cluster);
	cw_kubelet_updates_stop(&daemon->kubelet_updates);
	cw_settings_reload_stop(&daemon->reload);
	cw_run_free(&daemon->run);
	cw_pins_free(&daemon->pins);
	cw_shields_clear(&daemon->shields);
	cw_survey_clear(&daemon->survey);
	cw_fences_clear(&daemon->fences);
	cw_bus_free(&daemon->bus);
	cw_host_watch_stop(&daemon->host_watch);
	cw_isolcpus_watch_stop(&daemon->isolcpus_watch);
	cw_cgroup_events_free(&daemon->cgroup_events);
	cw_hotplug_stop(&daemon->hotplug);
	cw_memory_watch_free(&daemon->memory_watch);
	cw_control_server_free(&daemon->control);
	cw_http_free(&daemon->http);
	cw_daemon_stop_history(daemon);
	cw_bpf_free(&daemon->bpf);
	cw_saver_stop(&daemon->saver);
	cw_allocator_free(&daemon->allocator);
	cw_close(&daemon->state_fd);
	if (daemon->base)
		event_base_free(daemon->base);
}

/* libevent's warnings duplicate our own messages. Its errors are logged, since it then exits. */
static void log_libevent(int severity, const char *message)
{
	struct cw_error error;

	if (severity != EVENT_LOG_ERR)
		return;
	cw_error_format(&error, "the event loop has failed: %s", message);
	cw_log_error("%s", error.message);
}

int cw_daemon_run(const struct cw_node_settings *settings, struct cw_ledger *ledger,
		  struct cw_error *error)
{
	CW_AUTO(daemon_clear)
	struct cw_daemon daemon = {
		.settings = settings,
		.ledger = ledger,
		.state_fd = -1,
		.hotplug = CW_HOTPLUG_OFF,
		.host_watch = CW_HOST_WATCH_OFF,
		.kubelet_updates = CW_KUBELET_UPDATES_OFF,
	};

	daemon.sink = (struct cw_sink){ cw_daemon_commit, &daemon };
	event_set_log_callback(log_libevent);
	return serve(&daemon, error);
}
