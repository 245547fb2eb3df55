/* Wires up what the agent has only beside a kubelet: its pods, NRI, the API server and systemd. */
#include <fcntl.h>
#include <string.h>

#include "base/events.h"
#include "base/host.h"
#include "base/json.h"
#include "base/log.h"
#include "base/quantity.h"
#include "cli/command.h"
#include "daemon/state.h"
#include "enforce/mirror.h"
#include "source/kubelet_state.h"
#include "source/nri_plugin.h"
#include "source/pod_facts.h"

/* How long running containers may wait for the labels that say whether they keep their CPUs. */
#define LABEL_WAIT_NS (15 * CW_SECOND)
#define LABEL_POLL_NS (20 * CW_MILLISECOND)

struct cw_cluster {
	struct cw_agent *agent;
	struct cw_pod_facts facts;
	char reserved_namespaces[2 * CW_NAME_SIZE];
	struct cw_api *api;
	struct cw_follower *follower;
	struct cw_pod_tree *tree;
	struct cw_nri_plugin *nri;
	struct cw_mirror *mirror;
};

static void pod_changed(void *context, const char *uid, const json_t *pod)
{
	struct cw_cluster *cluster = context;

	if (pod && cluster->tree)
		cw_pod_tree_reconsider(cluster->tree, uid);
}

static void node_changed(void *context, const json_t *annotations)
{
	const char *value = cw_json_text(annotations, CW_PAUSE_ANNOTATION);
	struct cw_cluster *cluster = context;
	bool paused = *value;
	struct cw_error error;

	/* Whoever mistypes it wanted a pause. */
	(void)cw_boolean_parse(value, &paused);
	if (cw_agent_set_paused(cluster->agent, CW_PAUSED_BY_ANNOTATION, paused, &error) < 0)
		cw_log_warning("%s", error.message);
}

static void connect_to_api(struct cw_cluster *cluster)
{
	const char *port = getenv("KUBERNETES_SERVICE_PORT");
	const struct cw_api_config config = {
		.host = getenv("KUBERNETES_SERVICE_HOST"),
		.port = (uint16_t)strtoul(port ?: "443", NULL, 10),
		.account_dir = CW_API_DEFAULT_ACCOUNT_DIR,
		.node_name = cluster->agent->settings.node_name,
		.pod_changed = pod_changed,
		.node_annotations_changed = node_changed,
		.context = cluster,
	};
	struct cw_error error = { "KUBERNETES_SERVICE_HOST is not set" };

	if (config.node_name &&
	    (!config.host || cw_api_new(cluster->agent->base, &config, &cluster->api, &error) < 0))
		cw_log_warning("going on without the API server: %s", error.message);
}

static const char *reserved_namespaces(struct cw_cluster *cluster)
{
	const struct cw_node_settings *settings = &cluster->agent->settings;
	CW_AUTO_FREE char *own = NULL;

	/* Kubelet makes no such exception, and would undo ours. */
	if (settings->follows_kubelet)
		return "";
	if (settings->reserved_namespaces)
		return settings->reserved_namespaces;
	(void)cw_file_read(AT_FDCWD, CW_API_DEFAULT_ACCOUNT_DIR "/namespace", CW_NAME_SIZE, &own,
			   NULL);
	snprintf(cluster->reserved_namespaces, sizeof(cluster->reserved_namespaces),
		 "kube-system,%s", own ?: "cpuwarden");
	return cluster->reserved_namespaces;
}

static struct cw_snapshot *take_snapshot(void *agent)
{
	return cw_agent_snapshot(agent);
}

int cw_cluster_new(struct cw_agent *agent, struct cw_cluster **result, struct cw_error *error)
{
	CW_AUTO(cw_cluster_free) struct cw_cluster *cluster = calloc(1, sizeof(*cluster));
	const struct cw_mirror_config mirror = {
		.hierarchy = &agent->hierarchy,
		.cgroup_root = agent->settings.kubelet_style.cgroup_root,
		.period_ns = agent->settings.period_ns,
		.take_snapshot = take_snapshot,
		.context = agent,
	};
	int r;

	if (!cluster)
		return cw_fail_oom(error);
	cluster->agent = agent;
	r = cw_mirror_new(agent->base, &mirror, &cluster->mirror);
	if (r < 0)
		return cw_fail(error, r, "cannot prepare for systemd: %s", strerror(-r));
	connect_to_api(cluster);
	cluster->facts = (struct cw_pod_facts){
		.next = agent->sink,
		.api = cluster->api,
		.reserved_namespaces = reserved_namespaces(cluster),
		.exclusive_namespaces = agent->settings.exclusive_namespaces,
		.exclusive_selector = agent->settings.exclusive_selector,
	};
	*result = CW_TAKE_PTR(cluster);
	return 0;
}

/* Kubelet has saved a container's CPUs by the time that the container exists. */
static int handle_event(void *context, const struct cw_event *event, struct cw_answer *answer)
{
	struct cw_cluster *cluster = context;

	if (cluster->follower)
		cw_follower_refresh(cluster->follower);
	return cw_pod_facts_handle(&cluster->facts, event, answer);
}

static void give_way(void *context)
{
	struct cw_agent *agent = context;

	cw_log_error("will allocate no more: " CW_CANNOT_SHARE_WITH_KUBELET,
		     agent->settings.kubelet.checkpoint);
	(void)cw_emit(&agent->sink, &(struct cw_event){ .type = CW_EVENT_PAUSE }, NULL);
	agent->exit_status = CW_EXIT_FAILURE;
	(void)event_base_loopexit(agent->base, NULL);
}

static bool may_place(void *context)
{
	const struct cw_agent *agent = context;

	return cw_agent_may_write(agent) && !agent->settings.follows_kubelet &&
	       !agent->exit_status &&
	       cw_ledger_config(agent->ledger)->cpu_policy == CW_CPU_POLICY_STATIC;
}

static void wait_for_labels(const struct cw_cluster *cluster)
{
	uint64_t deadline = cw_now() + LABEL_WAIT_NS;

	while (!cw_api_is_connected(cluster->api) && cw_now() < deadline) {
		(void)event_base_loopexit(cluster->agent->base, CW_TIMEVAL(LABEL_POLL_NS));
		(void)event_base_dispatch(cluster->agent->base);
	}
}

static int start_sources(struct cw_cluster *cluster, struct cw_error *error)
{
	struct cw_agent *agent = cluster->agent;
	const struct cw_node_settings *settings = &agent->settings;
	const struct cw_pod_tree_config tree = {
		.hierarchy = &agent->hierarchy,
		.bpf = agent->bpf,
		.sink = { handle_event, cluster },
		.cgroup_root = settings->kubelet_style.cgroup_root,
		.runtime_state_dir = settings->runtime_state_dir,
		.period_ns = agent->settings.period_ns,
	};
	struct cw_nri_plugin_config nri = {
		.socket_path = CW_HOST_PATH(settings->nri_socket),
		.sink = tree.sink,
		.refuse_unplaceable = settings->refuse_unplaceable,
		.may_place = may_place,
		.context = agent,
	};
	int r = cw_pod_tree_new(agent->base, &tree, &cluster->tree, error);

	/* An observer stays out of the runtime's way altogether. */
	if (r < 0 || settings->observe || !*settings->nri_socket)
		return r;
	nri.tree = cluster->tree;
	return cw_nri_plugin_new(agent->base, &nri, &cluster->nri, error);
}

int cw_cluster_start(struct cw_cluster *cluster, struct cw_error *error)
{
	struct cw_follower_config follower;
	struct cw_agent *agent;
	int r = 0;

	if (!cluster)
		return 0;
	agent = cluster->agent;
	follower = (struct cw_follower_config){
		.kubelet = &agent->settings.kubelet,
		.sink = agent->sink,
		.period_ns = agent->settings.period_ns,
		.on_static = agent->settings.follows_kubelet ? NULL : give_way,
		.context = agent,
	};
	if (cluster->api && agent->settings.exclusive_selector && !agent->settings.follows_kubelet)
		wait_for_labels(cluster);
	if (agent->settings.follows_kubelet || !agent->settings.observe)
		r = cw_follower_new(agent->base, &follower, &cluster->follower, error);
	return r < 0 ? r : start_sources(cluster, error);
}

void cw_cluster_free(struct cw_cluster **cluster)
{
	if (!*cluster)
		return;
	cw_nri_plugin_free(&(*cluster)->nri);
	cw_pod_tree_free(&(*cluster)->tree);
	cw_follower_free(&(*cluster)->follower);
	cw_api_free(&(*cluster)->api);
	cw_mirror_free(&(*cluster)->mirror);
	cw_free(cluster);
}

int cw_cluster_revision_fd(const struct cw_cluster *cluster)
{
	return cluster ? cw_mirror_revision_fd(cluster->mirror) : -1;
}

void cw_cluster_after_event(struct cw_cluster *cluster, bool pools_changed)
{
	if (cluster)
		cw_mirror_update(cluster->mirror, pools_changed);
}

void cw_cluster_report(struct cw_cluster *cluster, const struct cw_evidence *evidence)
{
	static const char *const reasons[] = {
		[CW_KIND_DRIFT] = "CPUSetDrift",
		[CW_KIND_RESERVED_CPU] = "RanOnReservedCPU",
		[CW_KIND_FOREIGN_CPU] = "RanOnForeignCPU",
		[CW_KIND_ESCAPE] = "CgroupEscape",
		[CW_KIND_CONFLICT] = "CPUSetConflict",
		[CW_KIND_REFUSAL] = "ExclusiveCPUsRefused",
		[CW_KIND_RESERVED_REQUEST] = "AsksForReservedCPUs",
		[CW_KIND_SHORT] = "ExclusiveCPUsOffline",
		[CW_KIND_INTRUSION] = NULL, /* too common for the API server */
	};
	const struct cw_incident *incident = evidence->incident;
	char text[1024];
	int length;

	if (!cluster || !cluster->api || !incident->container.pod_uid[0] ||
	    !reasons[incident->kind])
		return;
	length = snprintf(text, sizeof(text), "container %s: ", incident->container.name);
	cw_evidence_describe(evidence, text + length, sizeof(text) - (size_t)length);
	cw_api_post_event(cluster->api, incident->container.pod_uid, reasons[incident->kind], text,
			  CW_API_EVENT_WARNING);
}

void cw_cluster_describe(const struct cw_cluster *cluster, struct cw_metrics_input *input)
{
	if (!cluster)
		return;
	input->nri_connected = cw_nri_plugin_is_connected(cluster->nri);
	input->systemd_connected = cw_mirror_is_connected(cluster->mirror);
	if (!cluster->api)
		return;
	input->api_connected = cw_api_is_connected(cluster->api);
	input->api_events_dropped = cw_api_counters(cluster->api).events_dropped;
}
