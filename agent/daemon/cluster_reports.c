/* What the cluster is told in Events, and what `status` and the metrics say of the cluster. */
#include <string.h>

#include "base/json.h"
#include "daemon/cluster_state.h"
#include "kube/kubelet_checkpoint.h"

void cw_cluster_report(struct cw_cluster *cluster, const struct cw_incident_report *report)
{
	const struct cw_incident *incident = report->incident;
	const struct cw_identity *container = &incident->container;
	const struct cw_kind_info *kind = &cw_kinds[incident->kind];
	bool is_nodes = kind->is_nodes;
	char text[1024];
	const struct cw_api_event event = { container->pod_uid, container->name, kind->event_reason,
					    text, kind->topic == CW_TOPIC_ROUTINE };
	int length = 0;

	if (!cluster || !cluster->api || !event.reason || (!is_nodes && !*container->pod_uid))
		return;
	/* A refusal by an agent that only observes has no effect, so it is not worth an Event. */
	if (cluster->daemon->settings->role == CW_ROLE_REHEARSE &&
	    incident->kind == CW_KIND_REFUSAL)
		return;
	/* A pin or a container of `run` is no pod, unless a namespace happens to have that name. */
	if (strcmp(container->namespace, CW_HOST_NAMESPACE) == 0 &&
	    !cw_api_named_pod(cluster->api, container->pod_uid, container->namespace,
			      container->pod))
		return;
	if (!is_nodes)
		length = snprintf(text, sizeof(text), "container %s: ", container->name);
	cw_incident_describe(report, text + length, sizeof(text) - (size_t)length);
	cw_api_post_event(cluster->api, &event);
}

static void tell_of_node(struct cw_cluster *cluster, enum cw_kind kind, const char *text)
{
	struct cw_incident incident = { kind, .noticed_ns = cw_now(), .cpu = -1 };

	cw_incident_set_reported(&incident, text);
	cw_channels_post(&cluster->daemon->channels, &incident);
}

void cw_cluster_tell_of_kubelet(struct cw_cluster *cluster)
{
	if (!cluster || !cluster->api || cw_role_writes(cluster->daemon->settings->role))
		return;
	tell_of_node(cluster, CW_KIND_OBSERVING,
		     cw_role_follows_kubelet(cluster->daemon->settings->role)
			     ? "kubelet leaves pause containers on every CPU, and moves shared "
			       "containers only at its next reconcile pass; neither counts as "
			       "drift, and the step follow-kubelet mends both"
			     : "kubelet pins nothing, so every container can use every CPU; that "
			       "does not count as drift, and the step allocate mends it");
}

void cw_cluster_tell_of_host(struct cw_cluster *cluster)
{
	if (cluster && cluster->api && !CW_TAKE(cluster->has_told_of_host, true))
		tell_of_node(
			cluster, CW_KIND_UNSHIELDED,
			"the host's processes have run on exclusive CPUs; 'cpuwarden why' names "
			"them, and the host shield keeps them off");
}

/* Kubelet would not know a pin or a command of `run`, so their CPUs go to the shared ones. */
int cw_cluster_kubelet_state(const struct cw_cluster *cluster, json_t **state,
			     struct cw_error *error)
{
	const struct cw_ledger *ledger = cluster ? cluster->daemon->ledger : NULL;
	CW_AUTO(cw_kubelet_checkpoint_clear) struct cw_kubelet_checkpoint checkpoint = { 0 };
	const struct cw_assignment *all;
	size_t count;

	if (!cluster || !cw_cluster_allocates(cluster) || !cw_daemon_is_ready(cluster->daemon))
		return cw_fail(error, -EPERM,
			       "this agent does not allocate for kubelet's pods, so it has no "
			       "state to hand over");
	all = cw_ledger_assignments(ledger, &count);
	checkpoint.assignments = calloc(count + 1, sizeof(*all));
	if (!checkpoint.assignments)
		return cw_fail_oom(error);
	for (size_t i = 0; i < count; i++)
		if (cw_pod_tree_knows_pod(cluster->tree, all[i].pod_uid))
			checkpoint.assignments[checkpoint.count++] = all[i];
	return cw_kubelet_checkpoint_compose(&checkpoint, ledger, state, error);
}

bool cw_cluster_explain(void *context, const struct cw_container_info *info, struct cw_error *why)
{
	const struct cw_cluster *cluster = context;

	return cluster && cw_pod_facts_explain(&cluster->facts, info, why);
}

static json_t *gate_json(const struct cw_cluster *cluster)
{
	bool is_enabled = cluster && cw_cluster_wants_gate(cluster);
	struct cw_error problem =
		is_enabled ? cw_cluster_gate_problem(cluster) : (struct cw_error){ "" };

	return json_pack("{sb sb so}", "enabled", is_enabled, "in_force",
			 is_enabled && !*problem.message, "problem",
			 *problem.message ? cw_json_from_text(problem.message) : json_null());
}

static json_t *waiting_json(const struct cw_cluster *cluster)
{
	json_t *list = json_array();

	for (const struct cw_refused *each = cluster ? LIST_FIRST(&cluster->refusals) : NULL; each;
	     each = LIST_NEXT(each, link))
		if (!each->is_resize)
			(void)json_array_append_new(list, json_pack("{ss ss ss ss}", "namespace",
								    each->identity.namespace, "pod",
								    each->identity.pod, "name",
								    each->identity.name, "pod_uid",
								    each->identity.pod_uid));
	return list;
}

int cw_cluster_add_subjects(struct cw_cluster *cluster, struct cw_subjects *subjects)
{
	const struct cw_refused *each;

	if (!cluster)
		return 0;
	cw_refusals_expire(&cluster->refusals, cw_now());
	LIST_FOREACH(each, &cluster->refusals, link) {
		struct cw_subject *subject = cw_subjects_get(subjects, &each->identity);

		if (!subject)
			return -ENOMEM;
		subject->shortage = each->reason.message;
	}
	return 0;
}

static bool is_holding(const struct cw_cluster *cluster)
{
	return cluster && cw_kubelet_state_is_holding(cluster->kubelet_state);
}

void cw_cluster_add_to_status(const struct cw_cluster *cluster, json_t *status)
{
	(void)json_object_set_new(status, "waiting", waiting_json(cluster));
	(void)json_object_set_new(status, "holding", json_boolean(is_holding(cluster)));
	(void)json_object_set_new(status, "gate", gate_json(cluster));
}

void cw_cluster_describe(const struct cw_cluster *cluster, struct cw_metrics_input *input)
{
	if (!cluster)
		return;
	input->nri_connected = cw_nri_plugin_is_connected(cluster->nri);
	input->nri_needed = cw_cluster_needs_nri(cluster);
	input->gate_enabled = cw_cluster_wants_gate(cluster);
	input->gate_in_force = cw_cluster_gate_is_in_force(cluster);
	input->has_fallen_back = *cluster->daemon->settings->mismatch.message ||
				 cluster->daemon->kubelet_is_unreadable || is_holding(cluster);
	input->dra_registered = cw_dra_driver_is_registered(cluster->dra);
	if (!cluster->api)
		return;
	input->api_connected = cw_api_is_connected(cluster->api);
	input->api_events_dropped = cw_api_events_dropped(cluster->api);
}
