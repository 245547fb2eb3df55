#include "source/pod_facts.h"

#include <string.h>

#include "base/json.h"
#include "kube/manifest_pod.h"
#include "source/runtime.h"

static const char *label_of(const void *pod, const char *key)
{
	return json_string_value(cw_json_at(pod, "metadata", "labels", key));
}

static const json_t *find_pod(const struct cw_api *api, const struct cw_identity *identity)
{
	return api ? cw_api_named_pod(api, identity->pod_uid, identity->namespace, identity->pod)
		   : NULL;
}

static bool is_eligible(const struct cw_pod_facts *facts, const struct cw_request *request,
			const json_t *pod)
{
	const char *namespace = request->container->identity.namespace;

	if (facts->exclusive_namespaces &&
	    !cw_text_has_word(facts->exclusive_namespaces, namespace))
		return false;
	if (!facts->exclusive_selector)
		return true;
	if (request->label_of)
		return cw_selector_matches(facts->exclusive_selector, request->label_of,
					   request->labels);
	return pod && cw_selector_matches(facts->exclusive_selector, label_of, pod);
}

static struct cw_container_spec *find_container(const struct cw_manifest_pod *pod, const char *name)
{
	for (size_t i = 0; i < pod->spec.container_count; i++)
		if (strcmp(pod->containers[i].name, name) == 0)
			return &pod->containers[i];
	return NULL;
}

/* Kubelet is asked only if the pod may have devices or bound memory, as the runtime must wait. */
static int find_devices(const struct cw_pod_facts *facts, const struct cw_request *request,
			const struct cw_container_info *info, const struct cw_manifest_pod *pod,
			const json_t **devices)
{
	const struct cw_container_spec own = { .cpu_milli = info->demand.cpu_milli };
	bool may_have_any =
		!pod->containers || pod->unplaced_resource || info->demand.prefers_devices;

	if (!facts->devices || !may_have_any || info->ineligible ||
	    !cw_pod_demand(&(struct cw_pod_spec){ .qos = info->qos }, &own))
		return 0;
	if (request->type == CW_REQUEST_ARRIVE && !info->is_new)
		cw_pod_devices_adopt(facts->devices, &info->identity);
	else if (cw_pod_devices_ask(facts->devices, &info->identity))
		return -CW_EPOSTPONED;
	*devices = cw_pod_devices_of(facts->devices, info->identity.pod_uid);
	return 0;
}

/* Adds what its claims and kubelet say about where its CPUs belong. */
static void locate(const struct cw_pod_facts *facts, const json_t *devices,
		   struct cw_container_info *info)
{
	const json_t *nodes;
	size_t i;

	info->demand.per_node =
		cw_claims_counts(facts->claims, info->identity.pod_uid, info->identity.name);
	json_array_foreach(json_object_get(devices, info->identity.name), i, nodes) {
		cw_demand_add_device(&info->demand, (uint64_t)json_integer_value(nodes));
		info->demand.prefers_devices = true;
	}
}

static void point_to(struct cw_container_spec *spec, const struct cw_container_info *info)
{
	spec->device_nodes = info->demand.device_nodes;
	spec->device_count = info->demand.device_count;
	spec->prefers_devices = info->demand.prefers_devices;
	spec->idles_siblings = cw_container_idles_siblings(info);
	spec->per_node = cw_container_has_claim(info) ? &info->demand.per_node : NULL;
}

/* The API server has the newest annotations, and is the only source of them without NRI. */
static void read_tuning(const struct cw_pod_facts *facts, const json_t *object,
			struct cw_container_info *info)
{
	info->may_not_tune =
		!cw_text_has_word(facts->tuning_namespaces ?: "", info->identity.namespace);
	if (object)
		info->demand.tuning = cw_tuning_of_object(
			cw_json_at(object, "metadata", "annotations"), info->identity.name);
}

/*
 * Completes the pod and `info` from each other. Returns an array that the pod then points into,
 * which the caller frees; or NULL if the pod has no such container.
 */
static struct cw_container_info *merge(const struct cw_pod_facts *facts, const json_t *object,
				       const json_t *devices, struct cw_manifest_pod *pod,
				       struct cw_container_info *info)
{
	struct cw_container_spec *own = find_container(pod, info->identity.name);
	struct cw_container_info *peers =
		own ? calloc(pod->spec.container_count, sizeof(*peers)) : NULL;

	if (!peers)
		return NULL;
	/* From the cgroup's path, which kubelet chose. A mirror pod has a UID of its own. */
	pod->spec.uid = info->identity.pod_uid;
	pod->spec.qos = info->qos;
	/* The spec may be ahead of the runtime, by a resize that is still to come. */
	own->cpu_milli = info->demand.cpu_milli;
	point_to(own, info);
	info->kind = own->kind;

	for (size_t i = 0; i < pod->spec.container_count; i++) {
		struct cw_container_spec *peer = &pod->containers[i];

		if (peer == own)
			continue;
		peers[i].identity = info->identity;
		(void)cw_text_copy(peers[i].identity.name, CW_NAME_SIZE, peer->name);
		locate(facts, devices, &peers[i]);
		read_tuning(facts, object, &peers[i]);
		point_to(peer, &peers[i]);
		info->has_peers |= cw_pod_demand(&pod->spec, peer) > 0;
	}
	return peers;
}

/* Why a container that asks for whole CPUs is not eligible for them. */
static const char *why_ineligible(const struct cw_pod_facts *facts,
				  const struct cw_container_info *info)
{
	if (facts->exclusive_namespaces &&
	    !cw_text_has_word(facts->exclusive_namespaces, info->identity.namespace))
		return "its namespace is not among --exclusive-namespaces";
	return "its pod's labels do not match --exclusive-selector";
}

/* For a Guaranteed pod in which no container asks for CPUs that it may have; else NULL. */
static const char *why_shared(const struct cw_pod_facts *facts, const struct cw_manifest_pod *pod,
			      const struct cw_container_info *info)
{
	const struct cw_container_spec own = { .cpu_milli = info->demand.cpu_milli };

	if (info->qos != CW_QOS_GUARANTEED || !pod->containers || cw_container_has_claim(info))
		return NULL;
	if (pod->spec.has_pod_resources)
		return "its pod sets spec.resources, which rules out exclusive CPUs";
	if (!cw_pod_demand(&pod->spec, &own))
		return info->has_peers ? NULL : "its request is not a whole number of CPUs";
	if (cw_role_follows_kubelet(facts->role))
		return "kubelet has given it no CPUs of its own";
	return info->ineligible ? why_ineligible(facts, info) : NULL;
}

int cw_pod_facts_handle(void *context, const struct cw_request *request, struct cw_answer *answer)
{
	CW_AUTO(cw_manifest_pod_clear) struct cw_manifest_pod pod = { 0 };
	const struct cw_pod_facts *facts = context;
	struct cw_request completed = *request;
	struct cw_runtime_signs signs =
		request->signs ? *request->signs : (struct cw_runtime_signs){ 0 };
	struct cw_container_info info;
	CW_AUTO_FREE struct cw_container_info *peers = NULL;
	const json_t *object, *devices = NULL;
	int r;

	if (request->type == CW_REQUEST_POD_ENDED && facts->devices)
		cw_pod_devices_forget(facts->devices, request->pod_uid);
	if (!request->container)
		return cw_emit(&facts->next, request, answer);
	info = *request->container;
	object = find_pod(facts->api, &info.identity);
	/* If memory runs out here, go on as if the API server had not described the pod. */
	if (object)
		(void)cw_manifest_pod_read_accepted(object, &pod);
	info.may_use_reserved =
		cw_text_has_word(facts->reserved_namespaces, info.identity.namespace);
	signs.is_sandboxed |= !signs.is_monitor &&
			      cw_runtime_is_sandboxing(
				      cw_json_text(cw_json_at(object, "spec"), "runtimeClassName"));
	info.ineligible = pod.spec.has_pod_resources || !is_eligible(facts, request, object);

	r = find_devices(facts, request, &info, &pod, &devices);
	if (r < 0)
		return r;
	locate(facts, devices, &info);
	read_tuning(facts, object, &info);
	info.manager_binds_memory = info.demand.memory_nodes;
	peers = merge(facts, object, devices, &pod, &info);
	completed.container = &info;
	completed.pod = peers ? &pod.spec : NULL;
	/* A claim was admitted on its own, and its container's limit may be below its CPUs. */
	if (cw_container_has_claim(&info)) {
		info.ineligible = info.has_peers = false;
		info.keeps_quota =
			info.demand.cpu_milli < info.demand.per_node.total * INT64_C(1000);
		/* With spec.resources each container has the whole limit, so keep the pod's. */
		info.keeps_pods_quota = pod.spec.has_pod_resources;
		completed.pod = NULL;
	}
	info.why_shared = why_shared(facts, &pod, &info);
	cw_runtime_conclude(&signs, facts->role, facts->reserved, &info);
	completed.signs = NULL;
	r = cw_emit(&facts->next, &completed, answer);
	if (answer && answer->exclusive)
		answer->claim_uid = cw_claims_sole_uid(facts->claims, &info.identity);
	/* Kubelet starts no app container until every init container has finished. */
	if (cw_request_has_cgroup(request) && peers && info.kind == CW_CONTAINER_APP)
		(void)cw_emit(&facts->next,
			      &(struct cw_request){ CW_REQUEST_INIT_DONE, .pod_uid = pod.spec.uid },
			      NULL);
	return r;
}

bool cw_pod_facts_explain(const struct cw_pod_facts *facts, const struct cw_container_info *info,
			  struct cw_error *why)
{
	CW_AUTO(cw_manifest_pod_clear) struct cw_manifest_pod pod = { 0 };
	const json_t *object = find_pod(facts->api, &info->identity);
	const struct cw_container_spec own = { .cpu_milli = info->demand.cpu_milli };
	bool would_own = cw_pod_demand(&(struct cw_pod_spec){ .qos = info->qos }, &own) > 0;

	if (object)
		(void)cw_manifest_pod_read_accepted(object, &pod);
	if (pod.containers && pod.spec.qos == info->qos &&
	    (!would_own || pod.spec.has_pod_resources))
		cw_manifest_pod_explain(&pod, &own, why);
	else if (!would_own || !info->ineligible)
		return false;
	else
		cw_error_format(why, "%s", why_ineligible(facts, info));
	return true;
}
