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

/* Has the pod and `info` tell each other what they know. False if the pod has no such container. */
static bool merge(struct cw_manifest_pod *pod, struct cw_container_info *info)
{
	struct cw_container_spec *own = NULL;

	/* From the cgroup's path, which kubelet chose. A mirror pod has a UID of its own. */
	pod->spec.uid = info->identity.pod_uid;
	pod->spec.qos = info->qos;
	for (size_t i = 0; !own && i < pod->spec.container_count; i++)
		if (strcmp(pod->containers[i].name, info->identity.name) == 0)
			own = &pod->containers[i];
	if (!own)
		return false;

	/* The spec may be ahead of the runtime, by a resize that is still to come. */
	own->cpu_milli = info->cpu_milli;
	own->device_nodes = info->device_nodes;
	own->device_count = info->device_count;
	info->kind = own->kind;
	for (size_t i = 0; i < pod->spec.container_count; i++)
		info->has_peers |= &pod->containers[i] != own &&
				   cw_pod_demand(&pod->spec, &pod->containers[i]) > 0;
	return true;
}

int cw_pod_facts_handle(void *context, const struct cw_request *request, struct cw_answer *answer)
{
	CW_AUTO(cw_manifest_pod_clear) struct cw_manifest_pod pod = { 0 };
	const struct cw_pod_facts *facts = context;
	struct cw_request completed = *request;
	struct cw_container_info info;
	const json_t *object;
	int r;

	if (!request->container)
		return cw_emit(&facts->next, request, answer);
	info = *request->container;
	object = find_pod(facts->api, &info.identity);
	/* Without the memory to read it, go on as for a pod that the API server has not told of. */
	if (object)
		(void)cw_manifest_pod_read_accepted(object, &pod);
	info.may_use_reserved =
		cw_text_has_word(facts->reserved_namespaces, info.identity.namespace);
	info.is_sandboxed |= !info.is_monitor &&
			     cw_runtime_is_sandboxing(
				     cw_json_text(cw_json_at(object, "spec"), "runtimeClassName"));
	info.ineligible = pod.spec.has_pod_resources || !is_eligible(facts, request, object);

	completed.container = &info;
	completed.pod = merge(&pod, &info) ? &pod.spec : NULL;
	r = cw_emit(&facts->next, &completed, answer);
	/* Kubelet starts no app container until every init container has finished. */
	if (cw_request_has_cgroup(request) && completed.pod && info.kind == CW_CONTAINER_APP)
		(void)cw_emit(&facts->next,
			      &(struct cw_request){ CW_REQUEST_INIT_DONE, .pod_uid = pod.spec.uid },
			      NULL);
	return r;
}
