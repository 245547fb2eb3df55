/* Starts the parts of the agent: all that can fail on bad input, then all that changes things. */
#include "daemon/state.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "base/events.h"
#include "base/host.h"
#include "base/log.h"
#include "cgroup/cgroup.h"
#include "cli/command.h"

/* A container and its pod hold up to eight descriptors. */
#define WANTED_DESCRIPTORS (10 * CW_MAX_CONTAINERS)

static const struct cw_usage usage = {
	.synopsis = "agent [OPTION]...",
	.summary = "Gives Guaranteed containers whole CPUs, writes every container's cpuset, and\n"
		   "repairs whatever strays from it. Containers keep their CPUs when it stops.",
	.examples =
		"  sudo cpuwarden agent\n"
		"  sudo cpuwarden agent --reserved-cpus 0-1 \\\n"
		"      --cpu-manager-policy-options strict-cpu-reservation=true\n"
		"  sudo cpuwarden agent --shield host --shield irq\n"
		"  sudo cpuwarden agent --allocator agent    # beside a kubelet with policy none\n",
};

static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_max >= WANTED_DESCRIPTORS ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ WANTED_DESCRIPTORS, WANTED_DESCRIPTORS }) <
		    0)
		(void)setrlimit(RLIMIT_NOFILE, &limit);
}

/* What lies above the pod trees is not ours to widen. */
static int check_root_has_all_cpus(const struct cw_agent *agent, struct cw_error *error)
{
	const struct cw_cpuset *online = &cw_ledger_topology(agent->ledger)->online;
	const char *file = cw_cgroup_effective_file(&agent->hierarchy);
	char path[CW_CGROUP_PATH_SIZE];
	struct cw_cpuset cpus;

	(void)cw_text_copy(path, sizeof(path), agent->settings.kubelet_style.cgroup_root);
	while (strcmp(path, "/") != 0) {
		CW_AUTO_CLOSE int fd =
			cw_hierarchy_open(&agent->hierarchy, CW_CONTROLLER_CPUSET, path);

		if (fd >= 0 && cw_cgroup_read_cpus_at(fd, file, &cpus) == 0 &&
		    !cw_cpuset_is_empty(&cpus) && !cw_cpuset_is_subset(online, &cpus))
			return cw_fail(
				error, -ERANGE,
				"cgroup %s has only CPUs %s of %s; widen it, or choose another "
				"--cgroup-root",
				path, CW_CPULIST(&cpus), CW_CPULIST(online));
		(void)cw_cgroup_path_ascend(path);
	}
	return 0;
}

static int lock_state(struct cw_agent *agent, struct cw_error *error)
{
	if (agent->state_fd < 0)
		agent->state_fd = cw_state_dir_lock(agent->settings.state_dir, error);
	return agent->state_fd < 0 ? agent->state_fd : 0;
}

static bool may_write(void *agent)
{
	return cw_agent_may_write(agent);
}

static int open_run_tree(struct cw_agent *agent, struct cw_error *error)
{
	const struct cw_node_settings *settings = &agent->settings;
	struct cw_cpuset reserved = cw_ledger_reserved(agent->ledger);
	const struct cw_run_config config = {
		.hierarchy = &agent->hierarchy,
		.sink = agent->sink,
		.cgroup_root = settings->kubelet_style.cgroup_root,
		.driver = settings->driver,
		.cgroups_per_qos = settings->kubelet_style.cgroups_per_qos,
		.pins_cpus = cw_ledger_config(agent->ledger)->cpu_policy == CW_CPU_POLICY_STATIC,
		.may_write = may_write,
		.context = agent,
		/* On a cluster node `run` is the exception, and its tree would only be clutter. */
		.make_tree = !cw_kubelet_is_present(&settings->kubelet),
		.allocatable_cpus = cw_cpuset_count(&cw_ledger_topology(agent->ledger)->online) -
				    cw_cpuset_count(&reserved),
	};

	if (settings->observe || settings->follows_kubelet)
		return 0;
	return cw_run_new(agent->base, &config, &agent->run, error);
}

static int prepare(struct cw_agent *agent, struct cw_error *error)
{
	const struct cw_node_settings *settings = &agent->settings;
	const struct cw_http_handlers handlers = cw_agent_http_handlers(agent);
	int r = cw_host_check_access(error);

	if (r == 0)
		r = cw_node_settings_check_allocator(settings, error);
	if (r == 0)
		r = cw_hierarchy_detect(&agent->hierarchy, error);
	if (r == 0)
		r = check_root_has_all_cpus(agent, error);
	if (r == 0 && access(settings->state_dir, F_OK) == 0)
		r = lock_state(agent, error);
	if (r == 0)
		r = cw_control_check_path(settings->socket, error);
	if (r == 0)
		r = open_run_tree(agent, error);
	if (r == 0)
		r = cw_bpf_load(&agent->hierarchy, settings->pin_dir, &agent->bpf, error);
	if (r == 0)
		r = cw_http_listen(agent->base, settings->metrics_address, &handlers, &agent->http,
				   error);
	return r;
}

/* Those under systemd's management are set through systemd, in agent_cluster.c. */
static void list_fences(const struct cw_agent *agent, struct cw_enforcer_config *config)
{
	const struct cw_node_settings *settings = &agent->settings;
	const char *root = settings->kubelet_style.cgroup_root;
	char run_tree[CW_CGROUP_PATH_SIZE];

	if (!cw_hierarchy_is_v2(&agent->hierarchy) || settings->follows_kubelet ||
	    cw_ledger_config(agent->ledger)->cpu_policy != CW_CPU_POLICY_STATIC)
		return;
	(void)cw_cgroup_path_join(run_tree, root, CW_RUN_TREE);
	for (enum cw_qos qos = CW_QOS_BEST_EFFORT; qos <= CW_QOS_BURSTABLE; qos++) {
		(void)cw_driver_qos_path(settings->driver, run_tree, qos,
					 config->fences[config->fence_count++]);
		if (settings->watches_pods)
			(void)cw_driver_qos_path(CW_DRIVER_CGROUPFS, root, qos,
						 config->fences[config->fence_count++]);
	}
}

static int start_loop(struct cw_agent *agent, struct cw_error *error)
{
	const struct cw_node_settings *settings = &agent->settings;
	struct cw_enforcer_config config = {
		.hierarchy = &agent->hierarchy,
		.bpf = agent->bpf,
		.ledger = agent->ledger,
		.period_ns = settings->period_ns,
		.on_escape = settings->on_escape,
		.watch_writes = settings->watch_writes,
		.observe = settings->observe,
		.incident_fd = agent->channels[CW_CHANNEL_INCIDENTS][1],
		.scan_fd = agent->channels[CW_CHANNEL_SCAN][0],
		.revision_fd = cw_cluster_revision_fd(agent->cluster),
	};
	int r = cw_loop_new(&agent->loop, error);

	list_fences(agent, &config);
	if (r == 0)
		r = cw_enforcer_new(cw_loop_base(agent->loop), &config, &agent->enforcer, error);
	if (r == 0)
		r = cw_loop_start(agent->loop, agent->channels[CW_CHANNEL_LOG][1], error);
	if (r == 0 &&
	    (agent->paused[CW_PAUSED_BY_COMMAND] || agent->paused[CW_PAUSED_BY_ANNOTATION]))
		r = cw_emit(&agent->sink, &(struct cw_event){ .type = CW_EVENT_PAUSE }, NULL);
	return r;
}

static int start(struct cw_agent *agent, struct cw_error *error)
{
	const struct cw_node_settings *settings = &agent->settings;
	struct cw_cpuset reserved = cw_ledger_reserved(agent->ledger);
	int r = cw_file_make_directories(settings->state_dir, 0700);

	if (r < 0)
		return cw_fail(error, r, "cannot make %s: %s; choose another --state-dir",
			       settings->state_dir, strerror(-r));
	r = lock_state(agent, error);
	if (r == 0)
		r = cw_agent_restore(agent, error);
	if (r == 0)
		r = cw_control_listen(agent->base, settings->socket, cw_agent_handle_request, agent,
				      &agent->control, error);
	if (r == 0)
		r = cw_agent_open_channels(agent, error);
	if (r == 0 && settings->watches_pods)
		r = cw_cluster_new(agent, &agent->cluster, error);
	if (r == 0)
		r = cw_bpf_start(agent->bpf, &reserved, settings->watches_pods, error);
	if (r == 0)
		r = start_loop(agent, error);
	if (r == 0)
		r = cw_agent_start_patrol(agent, error);
	if (r == 0)
		r = cw_cluster_start(agent->cluster, error);
	if (r == 0 && agent->run)
		r = cw_run_adopt(agent->run, error);
	return r < 0 ? r
		     : cw_emit(&agent->sink, &(struct cw_event){ .type = CW_EVENT_SYNCED }, NULL);
}

static void announce(struct cw_agent *agent)
{
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_agent_snapshot(agent);

	if (!snapshot)
		return;
	if (agent->settings.allocator == CW_ALLOCATOR_AUTO && agent->cluster &&
	    !snapshot->following)
		cw_log_info(
			"kubelet does not pin CPUs on this node; it takes --allocator agent to do "
			"more than observe");
	cw_log_info("ready: %s; policy %s, allocated by %s; reserved CPUs '%s'; %zu containers; "
		    "metrics on %s",
		    cw_mode_name(snapshot->mode), cw_cpu_policy_name(snapshot->policy),
		    snapshot->following ? "kubelet" : "agent", CW_CPULIST(&snapshot->reserved),
		    snapshot->container_count, cw_http_address(agent->http));
}

static CW_CALLBACK(stop, base)
{
	(void)event_base_loopbreak(base);
}

static int serve(struct cw_agent *agent, struct cw_error *error)
{
	CW_AUTO(cw_event_free) struct event *terminate = NULL;
	CW_AUTO(cw_event_free) struct event *interrupt = NULL;
	int r;

	agent->history = cw_history_new();
	agent->base = event_base_new();
	if (!agent->history || !agent->base)
		return cw_fail(error, cw_errno(), "cannot make an event loop: %m");
	(void)signal(SIGPIPE, SIG_IGN);
	cw_log_limit_waiting();
	raise_descriptor_limit();
	r = prepare(agent, error);
	if (r == 0)
		r = start(agent, error);
	if (r < 0)
		return r;

	terminate = evsignal_new(agent->base, SIGTERM, stop, agent->base);
	interrupt = evsignal_new(agent->base, SIGINT, stop, agent->base);
	if (!terminate || !interrupt || event_add(terminate, NULL) || event_add(interrupt, NULL))
		return cw_fail_oom(error);
	r = cw_agent_notify_ready(agent, error);
	if (r < 0)
		return r;
	announce(agent);
	if (event_base_dispatch(agent->base) < 0)
		return cw_fail(error, cw_errno(), "the event loop failed: %m");
	cw_agent_notify_stopping();
	return 0;
}

static void agent_clear(struct cw_agent *agent)
{
	cw_event_free(&agent->watchdog_timer);
	cw_event_free(&agent->patrol_timer);
	cw_free(&agent->intrusions);
	cw_close(&agent->online_fd);
	cw_loop_stop(agent->loop);
	cw_enforcer_free(&agent->enforcer);
	cw_loop_free(&agent->loop);
	cw_agent_close_channels(agent);
	cw_cluster_free(&agent->cluster);
	cw_run_free(&agent->run);
	cw_control_server_free(&agent->control);
	cw_http_free(&agent->http);
	cw_history_free(&agent->history);
	cw_bpf_free(&agent->bpf);
	cw_event_free(&agent->save_timer);
	cw_checkpoint_clear(&agent->saved);
	cw_close(&agent->state_fd);
	cw_ledger_free(&agent->ledger);
	if (agent->base)
		event_base_free(agent->base);
	cw_node_settings_clear(&agent->settings);
}

/* Its complaints repeat, less clearly, the errors that we report. */
static void ignore_libevent(CW_UNUSED int severity, CW_UNUSED const char *message)
{
}

int cw_command_agent(int argc, char **argv)
{
	CW_AUTO(agent_clear) struct cw_agent agent = { .state_fd = -1, .online_fd = -1 };
	struct cw_error error;
	int r;

	memset(agent.channels, -1, sizeof(agent.channels));
	agent.sink = (struct cw_sink){ cw_agent_handle_event, &agent };
	event_set_log_callback(ignore_libevent);
	r = cw_node_settings_parse(&agent.settings, usage, argc, argv);
	if (r <= 0)
		return CW_OPTIONS_EXIT(r);

	r = cw_host_enter(&error);
	if (r == 0 && (cw_node_settings_resolve(&agent.settings, &error) < 0 ||
		       cw_node_settings_ledger(&agent.settings, &agent.ledger, &error) < 0))
		r = -EINVAL;
	if (r == 0)
		r = serve(&agent, &error);
	if (r == 0)
		return agent.exit_status;
	cw_log_error("%s", error.message);
	return r == -EINVAL ? CW_EXIT_USAGE : CW_EXIT_FAILURE;
}
