#include "kube/nri/view.h"

#include <string.h>

#include "base/text.h"

/* A field of a nested message, which may be absent. */
#define TEXT(message, field) ((message) ? (message)->field : "")
#define NUMBER(message, field) ((message) ? (message)->field : 0)

static const struct cw_nri_pod no_pod = {
	.id = "", .uid = "", .namespace = "", .name = "", .runtime_handler = ""
};

/* NULL for want of memory. */
static struct cw_nri_label *view_map(Wire__Label *const *wire, size_t count)
{
	struct cw_nri_label *entries = calloc(count ?: 1, sizeof(*entries));

	for (size_t i = 0; entries && i < count; i++)
		entries[i] = (struct cw_nri_label){ wire[i]->key, wire[i]->value };
	return entries;
}

int cw_nri_view_pod(const Wire__Pod *wire, struct cw_nri_pod *pod)
{
	if (!wire) {
		*pod = no_pod;
		return 0;
	}
	*pod = (struct cw_nri_pod){
		.id = wire->id,
		.uid = wire->uid,
		.namespace = wire->namespace_name,
		.name = wire->name,
		.runtime_handler = wire->runtime_handler,
		.labels = view_map(wire->labels, wire->n_labels),
		.label_count = wire->n_labels,
		.annotations = view_map(wire->annotations, wire->n_annotations),
		.annotation_count = wire->n_annotations,
	};
	return pod->labels && pod->annotations ? 0 : -ENOMEM;
}

void cw_nri_pod_clear(struct cw_nri_pod *pod)
{
	cw_free(&pod->labels);
	cw_free(&pod->annotations);
}

static const char *look_up(const struct cw_nri_label *entries, size_t count, const char *key)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(entries[i].key, key) == 0)
			return entries[i].value;
	return NULL;
}

const char *cw_nri_pod_label(const struct cw_nri_pod *pod, const char *key)
{
	return look_up(pod->labels, pod->label_count, key);
}

const char *cw_nri_pod_annotation(const struct cw_nri_pod *pod, const char *key)
{
	return look_up(pod->annotations, pod->annotation_count, key);
}

const char *cw_nri_container_annotation(const struct cw_nri_container *container, const char *key)
{
	return look_up(container->annotations, container->annotation_count, key);
}

const char *cw_nri_container_variable(const struct cw_nri_container *container, const char *name)
{
	for (size_t i = container->variable_count; i-- > 0;) {
		const char *rest = cw_text_after(container->variables[i], name);

		if (rest && *rest == '=')
			return rest + 1;
	}
	return NULL;
}

struct cw_nri_resources cw_nri_view_resources(const Wire__Resources *wire)
{
	if (!wire || !wire->cpu)
		return (struct cw_nri_resources){ .cpus = "", .mems = "" };
	return (struct cw_nri_resources){
		.shares = NUMBER(wire->cpu->shares, value),
		.quota = NUMBER(wire->cpu->quota, value),
		.period = NUMBER(wire->cpu->period, value),
		.cpus = wire->cpu->cpus,
		.mems = wire->cpu->mems,
	};
}

int cw_nri_view_container(const Wire__Container *wire, const struct cw_nri_pod *pod,
			  struct cw_nri_container *container)
{
	const Wire__ContainerOs *os = wire ? wire->os : NULL;
	size_t device_count = NUMBER(os, n_devices);
	uint32_t state = NUMBER(wire, state);
	struct cw_nri_device *devices = calloc(device_count ?: 1, sizeof(*devices));

	if (!devices)
		return -ENOMEM;
	for (size_t i = 0; i < device_count; i++) {
		const Wire__Device *device = os->devices[i];

		devices[i] = (struct cw_nri_device){ device->path, device->type[0], device->major,
						     device->minor };
	}

	*container = (struct cw_nri_container){
		.pod = pod,
		.id = TEXT(wire, id),
		.name = TEXT(wire, name),
		.cgroups_path = TEXT(os, cgroups_path),
		.state = state <= CW_NRI_STATE_STOPPED ? state : CW_NRI_STATE_UNKNOWN,
		.resources = cw_nri_view_resources(os ? os->resources : NULL),
		.devices = devices,
		.device_count = device_count,
		.annotations =
			view_map(wire ? wire->annotations : NULL, NUMBER(wire, n_annotations)),
		.annotation_count = NUMBER(wire, n_annotations),
		.variables = wire ? wire->env : NULL,
		.variable_count = NUMBER(wire, n_env),
	};
	return container->annotations ? 0 : -ENOMEM;
}

void cw_nri_container_clear(struct cw_nri_container *container)
{
	cw_free(&container->devices);
	cw_free(&container->annotations);
}

static const struct cw_nri_pod *find_pod(const struct cw_nri_node *node, const char *id)
{
	for (size_t i = 0; i < node->pod_count; i++)
		if (strcmp(node->pods[i].id, id) == 0)
			return &node->pods[i];
	return &no_pod;
}

static int add_pods(struct cw_nri_node *node, const Wire__SynchronizeRequest *piece)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < piece->n_pods; i++)
		r = cw_nri_view_pod(piece->pods[i], &node->pods[node->pod_count++]);
	return r;
}

static int add_containers(struct cw_nri_node *node, const Wire__SynchronizeRequest *piece)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < piece->n_containers; i++) {
		const Wire__Container *wire = piece->containers[i];

		r = cw_nri_view_container(wire, find_pod(node, wire->pod_id),
					  &node->containers[node->container_count++]);
	}
	return r;
}

int cw_nri_view_node(Wire__SynchronizeRequest *const *pieces, size_t piece_count,
		     struct cw_nri_node *node)
{
	size_t pod_count = 0, container_count = 0;
	int r = 0;

	for (size_t i = 0; i < piece_count; i++) {
		pod_count += pieces[i]->n_pods;
		container_count += pieces[i]->n_containers;
	}
	node->pods = calloc(pod_count ?: 1, sizeof(*node->pods));
	node->containers = calloc(container_count ?: 1, sizeof(*node->containers));
	if (!node->pods || !node->containers)
		return -ENOMEM;

	/* A container can come in an earlier piece than its pod. */
	for (size_t i = 0; r == 0 && i < piece_count; i++)
		r = add_pods(node, pieces[i]);
	for (size_t i = 0; r == 0 && i < piece_count; i++)
		r = add_containers(node, pieces[i]);
	return r;
}

void cw_nri_node_clear(struct cw_nri_node *node)
{
	while (node->container_count > 0)
		cw_nri_container_clear(&node->containers[--node->container_count]);
	while (node->pod_count > 0)
		cw_nri_pod_clear(&node->pods[--node->pod_count]);
	cw_free(&node->containers);
	cw_free(&node->pods);
}
