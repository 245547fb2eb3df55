/* What an agent has to do with the scheduler: the DRA driver, and the start-up taint. */
#include "base/events.h"
#include "base/log.h"
#include "daemon/claimed_cpus.h"
#include "daemon/cluster_state.h"
#include "kube/dra/devices.h"

/* Well within a pod's default time to stop. */
#define TAINT_WAIT_NS (10 * CW_SECOND)

/* Why a new container would not be placed before it starts, or NULL. */
static const char *why_unable(void *context)
{
	const struct cw_cluster *cluster = context;

	if (!cw_daemon_may_write(cluster->daemon))
		return "it is paused";
	if (cluster->nri && !cw_nri_plugin_is_connected(cluster->nri))
		return "it is not connected to the runtime's NRI";
	return NULL;
}

static bool is_paused(void *context)
{
	const struct cw_cluster *cluster = context;

	return cluster->daemon->paused[CW_PAUSED_BY_COMMAND] ||
	       cluster->daemon->paused[CW_PAUSED_BY_ANNOTATION];
}

static bool has_cgroup(void *context, const char *pod_uid)
{
	const struct cw_cluster *cluster = context;

	return cw_pod_tree_has_pod(cluster->tree, pod_uid);
}

static void on_claims_changed(void *cluster)
{
	cw_cluster_keep_gate(cluster);
}

static json_t *devices(void *context)
{
	const struct cw_cluster *cluster = context;
	const struct cw_ledger *ledger = cluster->daemon->ledger;
	struct cw_cpuset claimed = cw_claims_prepared_cpus(&cluster->claims, ledger);

	return cw_dra_devices(ledger, &claimed);
}

static struct cw_cpuset cpus_of_part(void *context, const struct cw_claim_part *part)
{
	const struct cw_cluster *cluster = context;

	return cw_claim_part_cpus(part, cluster->daemon->ledger);
}

/* Why new pods should stay away, or NULL. */
static const char *why_not_ready(struct cw_cluster *cluster)
{
	const struct cw_node_settings *settings = cluster->daemon->settings;

	if (!cw_cluster_allocates(cluster))
		return *settings->mismatch.message && !settings->kubelet_is_static
			       ? "it only observes, and kubelet pins nothing"
			       : NULL;
	if (!cw_api_is_connected(cluster->api))
		return "it has not heard from the API server";
	if (settings->serves_dra && !cw_dra_driver_is_registered(cluster->dra))
		return "kubelet has not accepted its DRA driver";
	return why_unable(cluster);
}

static void follow_taint(struct cw_cluster *cluster)
{
	const char *hindrance = why_not_ready(cluster);

	if (CW_TAKE(cluster->hindrance, hindrance) != hindrance && hindrance)
		cw_log_info("will not remove the taint %s now, because %s",
			    cluster->daemon->settings->taint_key, hindrance);
	cw_api_want_taint(cluster->api, hindrance ? CW_TAINT_ANY : CW_TAINT_ABSENT);
}

void cw_cluster_check(struct cw_cluster *cluster)
{
	if (!cluster || cluster->is_leaving)
		return;
	if (cluster->dra)
		cw_dra_driver_check(cluster->dra);
	cw_cluster_check_gate(cluster);
	if (cluster->daemon->settings->taint != CW_TAINT_IGNORE)
		follow_taint(cluster);
}

static CW_CALLBACK(on_check_time, cluster)
{
	cw_cluster_check(cluster);
}

void cw_cluster_check_soon(struct cw_cluster *cluster)
{
	if (cluster && cw_dra_driver_is_registered(cluster->dra))
		event_active(cluster->check_timer, EV_TIMEOUT, 0);
}

void cw_cluster_take_leave(struct cw_cluster *cluster)
{
	if (!cluster || cluster->daemon->settings->taint != CW_TAINT_RESTORE ||
	    !cw_cluster_allocates(cluster))
		return;
	cluster->is_leaving = true;
	if (cw_api_await_taint(cluster->api, CW_TAINT_PRESENT, TAINT_WAIT_NS) < 0)
		cw_log_warning("stopping without the taint %s: the API server has not taken it",
			       cluster->daemon->settings->taint_key);
}

struct cw_cpuset cw_cluster_fenced_owners(const struct cw_cluster *cluster)
{
	return cluster ? cw_claims_lower_class_cpus(&cluster->claims, cluster->daemon->ledger)
		       : (struct cw_cpuset){ 0 };
}

int cw_cluster_list_claimants(const struct cw_cluster *cluster, struct cw_container_info **list,
			      size_t *count)
{
	if (!cluster || !cw_cluster_allocates(cluster))
		return 0;
	return cw_dra_driver_list_claimants(cluster->dra, list, count);
}

int cw_cluster_start_scheduling(struct cw_cluster *cluster, struct cw_error *error)
{
	struct cw_daemon *daemon = cluster->daemon;
	const struct cw_node_settings *settings = daemon->settings;
	const struct cw_dra_driver_config config = {
		.api = cluster->api,
		.claims = &cluster->claims,
		.sink = daemon->sink,
		.kubelet_directory = settings->kubelet.directory,
		.exclusive_namespaces = settings->exclusive_namespaces,
		.serves = settings->serves_dra && cw_cluster_allocates(cluster),
		.why_unable = why_unable,
		.is_paused = is_paused,
		.has_cgroup = has_cgroup,
		.devices = devices,
		.cpus_of = cpus_of_part,
		.on_prepared = on_claims_changed,
		.context = cluster,
	};
	int r;

	cluster->claims.data_dir = settings->data_dir;
	r = cw_claims_load(&cluster->claims, error);
	if (cw_cluster_allocates(cluster))
		cluster->facts.claims = &cluster->claims;
	/*
	 * An agent that no longer allocates runs the driver only so that pods with claims can end.
	 */
	else if (r < 0 || !cluster->claims.count)
		return 0;
	if (r < 0)
		return r;
	cluster->dra = cw_dra_driver_new(&config);
	cluster->check_timer = evtimer_new(daemon->base, on_check_time, cluster);
	return cluster->dra && cluster->check_timer ? 0 : cw_fail_oom(error);
}
