#include "kube/manifest_pod.h"

#include <string.h>
#include <sys/param.h>

#include "kube/manifest_check.h"
#include "kube/manifest_resources.h"

struct reader {
	const struct cw_devices *devices;
	struct cw_manifest_pod *pod;
	bool any_resources;
	/* The first reason why the pod is not Guaranteed, and its container. */
	const char *shortfall, *culprit;
	int64_t largest_init_milli;
};

/*
 * A container that takes all of a resource's devices should be near each of them. A container that
 * takes fewer could get any, so they count as one device that is near all their nodes.
 */
static void attach_resource(const struct cw_devices *devices, const char *resource, int64_t wanted,
			    uint64_t *nodes, size_t *count)
{
	size_t first = *count;

	for (size_t i = 0; wanted > 0 && i < devices->count; i++)
		if (strcmp(devices->items[i].resource, resource) == 0)
			nodes[(*count)++] = devices->items[i].nodes;
	if (wanted >= (int64_t)(*count - first))
		return;
	while (*count > first + 1)
		nodes[first] |= nodes[--*count];
}

static void attach_devices(struct reader *reader, struct cw_field resources,
			   struct cw_container_spec *container)
{
	struct cw_manifest_pod *pod = reader->pod;
	uint64_t *nodes = pod->device_nodes + pod->spec.container_count * reader->devices->count;

	container->device_nodes = nodes;
	/* The API server demands a limit for an extended resource. */
	cw_field_foreach_key(name, cw_field_member(resources, "limits")) {
		int64_t wanted = strchr(name, '/') ? cw_resources_count(resources, name) : 0;
		size_t before = container->device_count;

		attach_resource(reader->devices, name, wanted, nodes, &container->device_count);
		if (wanted > 0 && container->device_count == before)
			pod->unplaced_resource = name;
	}
}

static void tally(struct reader *reader, const struct cw_container_spec *container,
		  const struct cw_resources *resources)
{
	int64_t *total = &reader->pod->cpu_milli;

	reader->any_resources |= !cw_resources_are_empty(resources);
	if (!reader->shortfall) {
		reader->shortfall = cw_resources_shortfall(resources);
		reader->culprit = container->name;
	}
	if (container->kind == CW_CONTAINER_INIT)
		reader->largest_init_milli = MAX(reader->largest_init_milli, container->cpu_milli);
	else if (__builtin_add_overflow(*total, container->cpu_milli, total))
		*total = INT64_MAX;
}

static void read_containers(struct reader *reader, struct cw_field list, bool is_init)
{
	struct cw_manifest_pod *pod = reader->pod;

	for (size_t i = 0; i < json_array_size(list.value); i++) {
		struct cw_container_spec *container = &pod->containers[pod->spec.container_count];
		struct cw_field item = cw_field_item(list, i);
		struct cw_field field = cw_field_member(item, "resources");
		struct cw_resources resources = cw_resources_read(field);
		bool restarts = cw_field_is(cw_field_member(item, "restartPolicy"), "Always");

		container->name = cw_field_text(cw_field_member(item, "name")) ?: "";
		if (is_init)
			container->kind = restarts ? CW_CONTAINER_SIDECAR : CW_CONTAINER_INIT;
		container->cpu_milli = resources.cpu.request;
		attach_devices(reader, field, container);
		tally(reader, container, &resources);
		pod->spec.container_count++;
	}
}

/* Pod-level resources decide the class alone, if they name CPU, memory or huge pages. */
static void read_pod_resources(struct reader *reader, struct cw_field field)
{
	struct cw_resources resources = cw_resources_read(field);

	reader->pod->has_empty_resources = field.value && !resources.names_compute;
	if (!resources.names_compute)
		return;
	reader->pod->spec.has_pod_resources = true;
	reader->pod->cpu_milli = MAX(reader->pod->cpu_milli, resources.cpu.request);
	reader->any_resources = !cw_resources_are_empty(&resources);
	reader->shortfall = cw_resources_shortfall(&resources);
	reader->culprit = "spec.resources";
}

static void classify(const struct reader *reader, bool is_pod_level)
{
	struct cw_manifest_pod *pod = reader->pod;
	bool name_culprit = is_pod_level || pod->spec.container_count > 1;

	if (!reader->any_resources) {
		pod->spec.qos = CW_QOS_BEST_EFFORT;
		cw_error_format(&pod->qos_cause, "no CPU or memory request or limit%s",
				is_pod_level ? " in spec.resources" : "");
	} else if (reader->shortfall) {
		pod->spec.qos = CW_QOS_BURSTABLE;
		cw_error_format(&pod->qos_cause, "%s%s%s", reader->shortfall,
				name_culprit ? " in " : "", name_culprit ? reader->culprit : "");
	} else {
		pod->spec.qos = CW_QOS_GUARANTEED;
	}
}

/* A pod's class is fixed when it is created, so kubelet believes its status. */
static void believe_status(struct cw_manifest_pod *pod, struct cw_field stated)
{
	for (enum cw_qos qos = CW_QOS_BEST_EFFORT; qos <= CW_QOS_GUARANTEED; qos++) {
		if (qos == pod->spec.qos || !cw_field_is(stated, cw_qos_name(qos)))
			continue;
		cw_error_format(&pod->qos_cause, "status.qosClass says so");
		pod->spec.qos = qos;
	}
}

static int read_pod(struct cw_field object, const struct cw_devices *devices,
		    struct cw_manifest_pod *result)
{
	CW_AUTO(cw_manifest_pod_clear) struct cw_manifest_pod pod = { 0 };
	struct reader reader = { .devices = devices, .pod = &pod };
	struct cw_field spec = cw_field_member(object, "spec");
	struct cw_field apps = cw_field_member(spec, "containers");
	struct cw_field inits = cw_field_member(spec, "initContainers");
	struct cw_field resources = cw_field_member(spec, "resources");
	size_t count = json_array_size(apps.value) + json_array_size(inits.value);

	pod.spec.containers = pod.containers = calloc(count + 1, sizeof(*pod.containers));
	pod.device_nodes = calloc(count * devices->count + 1, sizeof(*pod.device_nodes));
	if (!pod.containers || !pod.device_nodes)
		return -ENOMEM;

	pod.spec.uid = cw_field_text(cw_field_path(object, "metadata.uid"));
	read_containers(&reader, inits, true);
	read_containers(&reader, apps, false);
	read_pod_resources(&reader, resources);
	classify(&reader, pod.spec.has_pod_resources);
	believe_status(&pod, cw_field_path(object, "status.qosClass"));
	pod.cpu_milli = MAX(pod.cpu_milli, reader.largest_init_milli);
	pod.has_overhead = cw_field_member(spec, "overhead").value ||
			   cw_field_text(cw_field_member(spec, "runtimeClassName"));

	*result = CW_TAKE(pod, (struct cw_manifest_pod){ 0 });
	return 0;
}

int cw_manifest_pod_read(struct cw_field object, const struct cw_devices *devices,
			 struct cw_manifest_pod *pod, struct cw_error *error)
{
	int r = cw_manifest_check_pod(object, error);

	if (r < 0)
		return r;
	return read_pod(object, devices, pod) < 0 ? cw_fail_oom(error) : 0;
}

int cw_manifest_pod_read_accepted(const json_t *object, struct cw_manifest_pod *pod)
{
	/* The field needs no document, which only the checks' error messages use. */
	const struct cw_field field = { .value = (json_t *)object };

	return read_pod(field, &(const struct cw_devices){ 0 }, pod);
}

void cw_manifest_pod_clear(struct cw_manifest_pod *pod)
{
	cw_free(&pod->containers);
	cw_free(&pod->device_nodes);
	pod->spec = (struct cw_pod_spec){ 0 };
}

void cw_manifest_pod_explain(const struct cw_manifest_pod *pod,
			     const struct cw_container_spec *container, struct cw_error *why)
{
	if (pod->spec.has_pod_resources)
		cw_error_format(why, "the pod sets spec.resources, which rules out exclusive CPUs");
	else
		cw_pod_explain_sharing(pod->spec.qos, pod->qos_cause.message, container->cpu_milli,
				       why);
}
