#include "daemon/cluster.h"

#include <fcntl.h>
#include <string.h>

#include "base/events.h"
#include "base/host.h"
#include "base/json.h"
#include "base/log.h"
#include "base/quantity.h"
#include "daemon/cluster_state.h"
#include "daemon/mode.h"

/* How long the start waits for the pods' labels and annotations, which decide what they keep. */
#define LABEL_WAIT_NS (15 * CW_SECOND)

static void pod_changed(void *context, const char *uid, const json_t *pod)
{
	struct cw_cluster *cluster = context;

	/* A refused resize may have been withdrawn. If it was not, kubelet asks again. */
	cw_refusals_forget(&cluster->refusals, uid, NULL);
	if (pod && cluster->tree)
		cw_pod_tree_reconsider(cluster->tree, uid);
}

static void node_changed(void *context, const json_t *annotations)
{
	const char *value = cw_json_text(annotations, CW_PAUSE_ANNOTATION);
	struct cw_cluster *cluster = context;
	bool paused = *value;
	struct cw_error error;

	/* Any value that is not empty and not a boolean counts as a pause. */
	(void)cw_boolean_parse(value, &paused);
	if (cw_daemon_set_paused(cluster->daemon, CW_PAUSED_BY_ANNOTATION, paused, &error) < 0)
		cw_log_warning("%s", error.message);
}

static void api_connected(void *context)
{
	const struct cw_cluster *cluster = context;

	if (evtimer_pending(cluster->label_timer, NULL))
		event_active(cluster->label_timer, EV_TIMEOUT, 0);
}

static int connect_to_api(struct cw_cluster *cluster, struct cw_error *error)
{
	const struct cw_node_settings *settings = cluster->daemon->settings;
	const struct cw_api_config config = {
		.node_name = settings->node_name,
		.taint_key = settings->taint_key,
		.connected = api_connected,
		.pod_changed = pod_changed,
		.node_annotations_changed = node_changed,
		.context = cluster,
	};
	int r = config.node_name
			? cw_api_new_in_pod(cluster->daemon->base, config, &cluster->api, error)
			: 0;

	if (r < 0 && (settings->serves_dra || settings->taint != CW_TAINT_IGNORE))
		return cw_fail(error, r, "--dra and --taint need the API server: %s",
			       error->message);
	if (r < 0)
		cw_log_warning("going on without the API server: %s", error->message);
	return 0;
}

static const char *reserved_namespaces(struct cw_cluster *cluster)
{
	const struct cw_node_settings *settings = cluster->daemon->settings;
	CW_AUTO_FREE char *own = NULL;

	/* Kubelet confines no namespace to the reserved CPUs, and would undo it if we did. */
	if (cw_role_follows_kubelet(settings->role))
		return "";
	if (settings->reserved_namespaces)
		return settings->reserved_namespaces;
	(void)cw_file_read(AT_FDCWD, CW_API_DEFAULT_ACCOUNT_DIR "/namespace", CW_NAME_SIZE, &own,
			   NULL);
	snprintf(cluster->reserved_namespaces, sizeof(cluster->reserved_namespaces),
		 "kube-system,%s", own ?: "cpuwarden");
	return cluster->reserved_namespaces;
}

/* Kubelet has saved a container's CPUs by the time that the container exists. */
static int handle_request(void *context, const struct cw_request *request, struct cw_answer *answer)
{
	struct cw_cluster *cluster = context;

	if (cluster->kubelet_state)
		cw_kubelet_state_refresh(cluster->kubelet_state);
	if (request->type == CW_REQUEST_POD_ENDED) {
		cw_refusals_forget(&cluster->refusals, request->pod_uid, NULL);
		cw_kubelet_state_forget_pod(cluster->kubelet_state, request->pod_uid);
	}
	return cw_pod_facts_handle(&cluster->facts, request, answer);
}

static void give_way(void *context)
{
	struct cw_daemon *daemon = context;
	struct cw_error cause;

	cw_error_format(&cause, "will allocate no more: " CW_CANNOT_SHARE_WITH_KUBELET,
			daemon->settings->kubelet.checkpoint);
	cw_daemon_fail(daemon, -EBUSY, &cause);
}

static bool may_place(void *context)
{
	const struct cw_daemon *daemon = context;

	return cw_daemon_mode(daemon) == CW_MODE_ENFORCING && cw_daemon_is_static(daemon) &&
	       !cw_role_follows_kubelet(daemon->settings->role);
}

static bool is_gated(void *context)
{
	const struct cw_daemon *daemon = context;

	return cw_cluster_gate_is_in_force(daemon->cluster);
}

static int watch_pods(struct cw_cluster *cluster, struct cw_error *error)
{
	struct cw_daemon *daemon = cluster->daemon;
	const struct cw_node_settings *settings = daemon->settings;
	const struct cw_pod_tree_config tree = {
		.hierarchy = &daemon->hierarchy,
		.bpf = daemon->bpf,
		.events = daemon->cgroup_events,
		.sink = { handle_request, cluster },
		.trees = &settings->trees,
		.runtime_state_dir = settings->runtime_state_dir,
		.period_ns = daemon->settings->period_ns,
	};
	struct cw_nri_plugin_config nri = {
		.socket_path = CW_HOST_PATH(settings->nri_socket),
		.runtime_state_dir = settings->runtime_state_dir,
		.sink = tree.sink,
		.refusals = &cluster->refusals,
		.refuse_unplaceable = settings->refuse_unplaceable,
		.may_place = may_place,
		.may_write = cw_daemon_may_write,
		.is_gated = is_gated,
		.context = daemon,
	};
	int r = cw_pod_tree_new(daemon->base, &tree, &cluster->tree, error);

	/* An observer stays out of the runtime's way altogether. */
	if (r < 0 || !cw_role_writes(settings->role) || !*settings->nri_socket)
		return r;
	nri.tree = cluster->tree;
	return cw_nri_plugin_new(daemon->base, &nri, &cluster->nri, error);
}

/*
 * An agent that allocates reads kubelet's state too, so that it can stop if kubelet starts
 * allocating.
 */
static int read_kubelet_state(struct cw_cluster *cluster, struct cw_error *error)
{
	struct cw_daemon *daemon = cluster->daemon;
	const struct cw_node_settings *settings = daemon->settings;
	const struct cw_kubelet_state_config config = {
		.updates = &daemon->kubelet_updates,
		.sink = daemon->sink,
		.period_ns = settings->period_ns,
		.on_static = cw_role_follows_kubelet(settings->role) ? NULL : give_way,
		.on_unreadable = cw_daemon_set_kubelet_unreadable,
		.context = daemon,
	};

	if (settings->role == CW_ROLE_REHEARSE)
		return 0;
	return cw_kubelet_state_new(daemon->base, &config, &cluster->kubelet_state, error);
}

/*
 * The last step of the start, once the running pods' labels and devices are known or have timed
 * out.
 */
static void find_pods(struct cw_cluster *cluster)
{
	struct cw_error error;
	int r = read_kubelet_state(cluster, &error);

	if (r == 0)
		r = watch_pods(cluster, &error);
	CW_TAKE_PTR(cluster->on_started)(cluster->daemon, r, &error);
}

static void on_devices_answered(void *context)
{
	struct cw_cluster *cluster = context;

	if (cluster->on_started) {
		find_pods(cluster);
	} else if (cluster->tree) {
		cw_pod_tree_resume(cluster->tree);
		cw_nri_plugin_resume(cluster->nri);
	}
}

static void survey_devices(struct cw_cluster *cluster)
{
	if (!cluster->facts.devices || !cw_pod_devices_survey(cluster->facts.devices))
		find_pods(cluster);
}

static CW_CALLBACK(on_labels_settled, cluster)
{
	survey_devices(cluster);
}

void cw_cluster_start(struct cw_cluster *cluster, cw_cluster_started *on_started)
{
	const struct cw_node_settings *settings = cluster->daemon->settings;
	bool needs_labels =
		(settings->exclusive_selector && !cw_role_follows_kubelet(settings->role)) ||
		settings->tuning_namespaces;

	cluster->on_started = on_started;
	if (cluster->api && needs_labels)
		(void)event_add(cluster->label_timer, CW_TIMEVAL(LABEL_WAIT_NS));
	else
		survey_devices(cluster);
}

static int start_devices(struct cw_cluster *cluster)
{
	const struct cw_pod_devices_config config = { cluster->daemon->settings->kubelet.directory,
						      on_devices_answered, cluster };

	/*
	 * Devices matter only to an agent that allocates, and only such an agent has
	 * `facts.claims`.
	 */
	if (!cluster->facts.claims)
		return 0;
	cluster->facts.devices = cw_pod_devices_new(cluster->daemon->base, &config);
	return cluster->facts.devices ? 0 : -ENOMEM;
}

int cw_cluster_new(struct cw_daemon *daemon, struct cw_cluster **result, struct cw_error *error)
{
	CW_AUTO(cw_cluster_free) struct cw_cluster *cluster = calloc(1, sizeof(*cluster));
	const struct cw_node_settings *settings = daemon->settings;
	int r;

	if (!cluster)
		return cw_fail_oom(error);
	cluster->daemon = daemon;
	r = connect_to_api(cluster, error);
	if (r < 0)
		return r;
	cluster->facts = (struct cw_pod_facts){
		.next = daemon->sink,
		.role = settings->role,
		.reserved = &cw_allocator_pools(daemon->allocator)->reserved,
		.api = cluster->api,
		.reserved_namespaces = reserved_namespaces(cluster),
		.exclusive_namespaces = settings->exclusive_namespaces,
		.exclusive_selector = settings->exclusive_selector,
		.tuning_namespaces = settings->tuning_namespaces,
	};
	r = cw_cluster_start_scheduling(cluster, error);
	if (r < 0)
		return r;
	cw_cluster_keep_gate(cluster);
	cluster->label_timer = evtimer_new(daemon->base, on_labels_settled, cluster);
	if (!cluster->label_timer || start_devices(cluster) < 0)
		return cw_fail_oom(error);
	*result = CW_TAKE_PTR(cluster);
	return 0;
}

struct cw_api *cw_cluster_api(const struct cw_cluster *cluster)
{
	return cluster ? cluster->api : NULL;
}

void cw_cluster_free(struct cw_cluster **cluster)
{
	if (!*cluster)
		return;
	cw_event_free(&(*cluster)->label_timer);
	cw_event_free(&(*cluster)->check_timer);
	cw_dra_driver_free(&(*cluster)->dra);
	cw_nri_plugin_free(&(*cluster)->nri);
	cw_pod_tree_free(&(*cluster)->tree);
	cw_kubelet_state_free(&(*cluster)->kubelet_state);
	cw_api_free(&(*cluster)->api);
	cw_refusals_expire(&(*cluster)->refusals, UINT64_MAX);
	cw_claims_clear(&(*cluster)->claims);
	cw_pod_devices_free(&(*cluster)->facts.devices);
	cw_free(cluster);
}
