#include "kube/pod_resources.h"

#include <limits.h>

#include "base/text.h"
#include "kubelet.pb-c.h"
#include "policy/topology.h"

static uint64_t nodes_of(const Kubelet__Resource *resource)
{
	uint64_t nodes = 0;

	for (size_t i = 0; resource->topology && i < resource->topology->n_nodes; i++) {
		int64_t id = resource->topology->nodes[i]->id;

		if (id >= 0 && id < CW_MAX_NODES)
			nodes |= CW_NODE_BIT(id);
	}
	return nodes;
}

static void add_masks(json_t *masks, Kubelet__Resource *const *resources, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		json_int_t nodes = (json_int_t)nodes_of(resources[i]);
		size_t place = 0;

		while (place < json_array_size(masks) &&
		       json_integer_value(json_array_get(masks, place)) != nodes)
			place++;
		if (nodes && place == json_array_size(masks))
			(void)json_array_append_new(masks, json_integer(nodes));
	}
}

static json_t *describe(const Kubelet__Pod *pod)
{
	json_t *containers = json_object();

	for (size_t i = 0; i < pod->n_containers; i++) {
		const Kubelet__Container *container = pod->containers[i];
		json_auto_t *masks = json_array();

		add_masks(masks, container->devices, container->n_devices);
		add_masks(masks, container->memory, container->n_memory);
		if (json_array_size(masks))
			(void)json_object_set(containers, container->name, masks);
	}
	return containers;
}

static json_t *describe_all(const Kubelet__PodList *list)
{
	json_t *pods = json_object();

	for (size_t i = 0; i < list->n_pods; i++) {
		json_auto_t *containers = describe(list->pods[i]);
		char key[2 * CW_NAME_SIZE];

		snprintf(key, sizeof(key), "%s/%s", list->pods[i]->namespace_name,
			 list->pods[i]->name);
		if (json_object_size(containers))
			(void)json_object_set(pods, key, containers);
	}
	return pods;
}

static void on_finished(void *context, const ProtobufCMessage *response,
			const struct cw_error *cause)
{
	json_auto_t *pods = response ? describe_all((const Kubelet__PodList *)response) : NULL;
	const struct cw_pod_resources *resources = context;
	struct cw_error error = *cause;

	if (response && !pods)
		(void)cw_fail_oom(&error);
	resources->listed(resources->context, pods, &error);
}

int cw_pod_resources_list(struct cw_pod_resources *resources, struct event_base *base,
			  struct cw_error *error)
{
	const Kubelet__Empty request = KUBELET__EMPTY__INIT;
	char socket[PATH_MAX + sizeof(CW_POD_RESOURCES_SOCKET)];
	const struct cw_grpc_question question = {
		.socket = socket,
		/* `Get` would do, but is off by default before Kubernetes 1.34. */
		.method = "/v1.PodResourcesLister/List",
		.request = &request.base,
		.response_type = &kubelet__pod_list__descriptor,
		.finished = on_finished,
		.context = resources,
	};

	snprintf(socket, sizeof(socket), "%s/" CW_POD_RESOURCES_SOCKET,
		 resources->kubelet_directory);
	return cw_grpc_call_start(base, &question, &resources->call, error);
}
