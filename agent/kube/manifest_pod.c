#include "kube/manifest_pod.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "kube/manifest_resources.h"

struct reader {
	const struct cw_devices *devices;
	struct cw_manifest_pod *pod;
	bool any_resources;
	const char *shortfall, *culprit; /* the first that keeps the pod from being Guaranteed */
	int64_t largest_init_milli;
};

int cw_manifest_read_name(struct cw_field field, const char **name, struct cw_error *error)
{
	*name = cw_field_text(field);
	if (*name && strlen(*name) >= CW_NAME_SIZE)
		return cw_field_fail(field, error, "%s is longer than %d bytes; shorten it",
				     field.name, CW_NAME_SIZE - 1);
	return cw_field_expect(field, JSON_STRING, error);
}

/*
 * A container that takes all of a resource's devices is drawn to each of them. One that takes fewer
 * can do with any, so they count as a single device near all their nodes.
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

static int check_container(struct cw_field item, struct cw_error *error)
{
	static const char *const keys[] = { "name", "resources", "restartPolicy", NULL };
	static const char *const misplaced[] = { "limits", "requests", "cpu", "memory" };
	int r = cw_field_expect(item, JSON_OBJECT, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < CW_ARRAY_SIZE(misplaced); i++)
		if (json_object_get(item.value, misplaced[i]))
			return cw_field_fail(cw_field_member(item, misplaced[i]), error,
					     "'%s' is not read here; indent it under resources",
					     misplaced[i]);
	return cw_field_check_spelling(item, keys, error);
}

static int read_identity(const struct cw_manifest_pod *pod, struct cw_field item, bool is_init,
			 struct cw_container_spec *container, struct cw_error *error)
{
	struct cw_field name = cw_field_member(item, "name");
	struct cw_field restart = cw_field_member(item, "restartPolicy");
	int r = cw_manifest_read_name(name, &container->name, error);

	if (r < 0)
		return r;
	if (!container->name)
		return cw_field_fail(item, error, "this container has no name; give it one");
	for (size_t i = 0; i < pod->spec.container_count; i++)
		if (strcmp(pod->containers[i].name, container->name) == 0)
			return cw_field_fail(name, error,
					     "a second container named '%s'; rename one of them",
					     container->name);
	if (restart.value && !cw_field_is(restart, "Always") && !cw_field_is(restart, "Never") &&
	    !cw_field_is(restart, "OnFailure"))
		return cw_field_fail(restart, error,
				     "restartPolicy must be Always, OnFailure or Never");
	if (is_init)
		container->kind =
			cw_field_is(restart, "Always") ? CW_CONTAINER_SIDECAR : CW_CONTAINER_INIT;
	return 0;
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

static int read_containers(struct reader *reader, struct cw_field list, bool is_init,
			   struct cw_error *error)
{
	struct cw_manifest_pod *pod = reader->pod;

	for (size_t i = 0; i < json_array_size(list.value); i++) {
		struct cw_container_spec *container = &pod->containers[pod->spec.container_count];
		struct cw_field item = cw_field_item(list, i);
		struct cw_field field = cw_field_member(item, "resources");
		struct cw_resources resources = { 0 };
		int r = check_container(item, error);

		if (r == 0)
			r = read_identity(pod, item, is_init, container, error);
		if (r == 0)
			r = cw_resources_read(field, &resources, error);
		if (r < 0)
			return r;
		container->cpu_milli = resources.cpu.request;
		attach_devices(reader, field, container);
		tally(reader, container, &resources);
		pod->spec.container_count++;
	}
	return 0;
}

/* Pod-level resources, where there are any, decide the class alone. */
static int read_pod_resources(struct reader *reader, struct cw_field field, struct cw_error *error)
{
	struct cw_resources resources;
	int r = cw_resources_read(field, &resources, error);

	if (r < 0 || !field.value)
		return r;
	reader->pod->spec.has_pod_resources = resources.names_compute;
	reader->pod->cpu_milli = MAX(reader->pod->cpu_milli, resources.cpu.request);
	reader->any_resources = !cw_resources_are_empty(&resources);
	reader->shortfall = cw_resources_shortfall(&resources);
	reader->culprit = "spec.resources";
	return 0;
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
static int believe_status(struct cw_manifest_pod *pod, struct cw_field stated,
			  struct cw_error *error)
{
	if (!cw_field_text(stated))
		return cw_field_expect(stated, JSON_STRING, error);
	for (enum cw_qos qos = CW_QOS_BEST_EFFORT; qos <= CW_QOS_GUARANTEED; qos++) {
		if (!cw_field_is(stated, cw_qos_name(qos)))
			continue;
		if (qos != pod->spec.qos)
			cw_error_format(&pod->qos_cause, "status.qosClass says so");
		pod->spec.qos = qos;
		return 0;
	}
	return cw_field_fail(stated, error, "qosClass must be Guaranteed, Burstable or BestEffort");
}

static int check_spec(struct cw_field spec, struct cw_error *error)
{
	static const char *const keys[] = { "containers", "initContainers", "resources", "nodeName",
					    NULL };
	struct cw_field apps = cw_field_member(spec, "containers");
	struct cw_field inits = cw_field_member(spec, "initContainers");
	int r = cw_field_expect(spec, JSON_OBJECT, error);

	if (r == 0)
		r = cw_field_check_spelling(spec, keys, error);
	if (r == 0)
		r = cw_field_expect(apps, JSON_ARRAY, error);
	if (r == 0)
		r = cw_field_expect(inits, JSON_ARRAY, error);
	if (r < 0)
		return r;
	if (json_array_size(apps.value) == 0)
		return cw_field_fail(apps, error, "this pod has no spec.containers; give it one");
	if (json_array_size(apps.value) + json_array_size(inits.value) > CW_MANIFEST_MAX_CONTAINERS)
		return cw_field_fail(apps, error, "more than %d containers in one pod",
				     CW_MANIFEST_MAX_CONTAINERS);
	return 0;
}

static int read_spec(struct reader *reader, struct cw_field spec, struct cw_error *error)
{
	struct cw_field apps = cw_field_member(spec, "containers");
	struct cw_field inits = cw_field_member(spec, "initContainers");
	struct cw_field resources = cw_field_member(spec, "resources");
	size_t count = json_array_size(apps.value) + json_array_size(inits.value);
	struct cw_manifest_pod *pod = reader->pod;
	int r;

	pod->spec.containers = pod->containers = calloc(count, sizeof(*pod->containers));
	pod->device_nodes = calloc(count * reader->devices->count + 1, sizeof(*pod->device_nodes));
	if (!pod->containers || !pod->device_nodes)
		return cw_fail_oom(error);

	r = read_containers(reader, inits, true, error);
	if (r == 0)
		r = read_containers(reader, apps, false, error);
	if (r == 0)
		r = read_pod_resources(reader, resources, error);
	if (r < 0)
		return r;
	classify(reader, resources.value != NULL);
	pod->cpu_milli = MAX(pod->cpu_milli, reader->largest_init_milli);
	pod->has_overhead = cw_field_member(spec, "overhead").value ||
			    cw_field_text(cw_field_member(spec, "runtimeClassName"));
	pod->has_claims = json_array_size(cw_field_member(spec, "resourceClaims").value) > 0;
	return 0;
}

int cw_manifest_pod_read(struct cw_field object, const struct cw_devices *devices,
			 struct cw_manifest_pod *pod, struct cw_error *error)
{
	CW_AUTO(cw_manifest_pod_clear) struct cw_manifest_pod read = { 0 };
	struct reader reader = { .devices = devices, .pod = &read };
	struct cw_field spec = cw_field_member(object, "spec");
	int r = cw_manifest_read_name(cw_field_path(object, "metadata.uid"), &read.spec.uid, error);

	if (r == 0)
		r = check_spec(spec, error);
	if (r == 0)
		r = read_spec(&reader, spec, error);
	if (r == 0)
		r = believe_status(&read, cw_field_path(object, "status.qosClass"), error);
	if (r == 0)
		*pod = CW_TAKE(read, (struct cw_manifest_pod){ 0 });
	return r;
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
	else if (pod->spec.qos != CW_QOS_GUARANTEED)
		cw_error_format(why, "%s: %s", cw_qos_name(pod->spec.qos), pod->qos_cause.message);
	else if (container->cpu_milli == 0)
		cw_error_format(why, "no CPU request");
	else
		cw_error_format(why, "%" PRId64 "m is not a whole number of CPUs",
				container->cpu_milli);
}
