#include "source/pod_facts.h"

#include <string.h>

#include "base/json.h"
#include "base/quantity.h"

static const char *label_of(const void *pod, const char *key)
{
	return json_string_value(cw_json_at(pod, "metadata", "labels", key));
}

static const json_t *find_pod(const struct cw_api *api, const struct cw_identity *identity)
{
	return api ? cw_api_named_pod(api, identity->pod_uid, identity->namespace, identity->pod)
		   : NULL;
}

static bool names_pinned_resource(json_t *resources)
{
	const char *name;
	json_t *amount;

	json_object_foreach(resources, name, amount)
		if (strcmp(name, "cpu") == 0 || strcmp(name, "memory") == 0 ||
		    cw_text_after(name, "hugepages-"))
			return true;
	return false;
}

static bool is_eligible(const struct cw_pod_facts *facts, const struct cw_event *event,
			const json_t *pod)
{
	const char *namespace = event->container->identity.namespace;

	if (facts->exclusive_namespaces &&
	    !cw_text_has_word(facts->exclusive_namespaces, namespace))
		return false;
	if (names_pinned_resource(cw_json_at(pod, "spec", "resources", "requests")) ||
	    names_pinned_resource(cw_json_at(pod, "spec", "resources", "limits")))
		return false;
	if (!facts->exclusive_selector)
		return true;
	if (event->label_of)
		return cw_selector_matches(facts->exclusive_selector, event->label_of,
					   event->labels);
	return pod && cw_selector_matches(facts->exclusive_selector, label_of, pod);
}

/* Lists the pod's containers, and gives `info` its kind. Returns how many; 0 if it is not one. */
static size_t list_containers(const json_t *pod, struct cw_container_info *info,
			      struct cw_container_spec **list)
{
	const json_t *inits = cw_json_at(pod, "spec", "initContainers");
	const json_t *apps = cw_json_at(pod, "spec", "containers");
	size_t init_count = json_array_size(inits), count = init_count + json_array_size(apps);
	bool found = false;

	*list = calloc(count + 1, sizeof(**list));
	for (size_t i = 0; *list && i < count; i++) {
		const json_t *each = i < init_count ? json_array_get(inits, i)
						    : json_array_get(apps, i - init_count);
		struct cw_container_spec *spec = &(*list)[i];

		spec->name = cw_json_text(each, "name");
		if (i < init_count)
			spec->kind = strcmp(cw_json_text(each, "restartPolicy"), "Always") == 0
					     ? CW_CONTAINER_SIDECAR
					     : CW_CONTAINER_INIT;
		(void)cw_quantity_parse_milli(cw_json_text(each, "resources", "requests", "cpu"),
					      &spec->cpu_milli);
		if (strcmp(spec->name, info->identity.name) != 0)
			continue;
		/* The spec may be ahead of the runtime, by a resize that is still to come. */
		spec->cpu_milli = info->cpu_milli;
		spec->device_nodes = info->device_nodes;
		spec->device_count = info->device_count;
		info->kind = spec->kind;
		found = true;
	}
	return found ? count : 0;
}

int cw_pod_facts_handle(void *context, const struct cw_event *event, struct cw_answer *answer)
{
	CW_AUTO_FREE struct cw_container_spec *containers = NULL;
	const struct cw_pod_facts *facts = context;
	struct cw_event completed = *event;
	struct cw_container_info info;
	struct cw_pod_spec spec;
	const json_t *pod;
	int r;

	if (!event->container)
		return cw_emit(&facts->next, event, answer);
	info = *event->container;
	pod = find_pod(facts->api, &info.identity);
	info.may_use_reserved =
		cw_text_has_word(facts->reserved_namespaces, info.identity.namespace);
	info.ineligible = !is_eligible(facts, event, pod);
	spec = (struct cw_pod_spec){ .uid = info.identity.pod_uid, .qos = info.qos };
	spec.container_count = list_containers(pod, &info, &containers);
	spec.containers = containers;
	for (size_t i = 0; i < spec.container_count; i++)
		info.has_peers |= cw_pod_demand(&spec, &containers[i]) > 0 &&
				  strcmp(containers[i].name, info.identity.name) != 0;

	completed.container = &info;
	completed.pod = spec.container_count ? &spec : NULL;
	r = cw_emit(&facts->next, &completed, answer);
	/* Kubelet starts no app container until every init container has finished. */
	if (event->type == CW_EVENT_START && completed.pod && info.kind == CW_CONTAINER_APP)
		(void)cw_emit(&facts->next,
			      &(struct cw_event){ CW_EVENT_INIT_DONE, .pod_uid = spec.uid }, NULL);
	return r;
}
