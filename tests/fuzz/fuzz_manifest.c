#include "fuzz.h"

#include "base/text.h"
#include "kube/manifest.h"
#include "kube/manifest_check.h"
#include "kube/manifest_pod.h"

static struct cw_device gpus[] = { { "x.io/gpu", 1 }, { "x.io/gpu", 2 } };
static const struct cw_devices devices = { gpus, CW_ARRAY_SIZE(gpus) };

static bool is_name(const char *text)
{
	return text && *text && strlen(text) < CW_NAME_SIZE && cw_text_is_utf8(text);
}

static void check_container(const struct cw_manifest_pod *pod, size_t index)
{
	const struct cw_container_spec *container = &pod->spec.containers[index];
	struct cw_error why = { "" };

	REQUIRE(is_name(container->name));
	for (size_t i = 0; i < index; i++)
		REQUIRE(strcmp(pod->spec.containers[i].name, container->name) != 0);
	REQUIRE(container->cpu_milli >= 0 && container->cpu_milli <= pod->cpu_milli);
	REQUIRE(container->device_count <= devices.count);
	if (cw_pod_demand(&pod->spec, container) > 0)
		return;
	cw_manifest_pod_explain(pod, container, &why);
	REQUIRE(why.message[0]);
}

static void check_entry(const struct cw_manifest_entry *entry, const char *path)
{
	CW_AUTO(cw_manifest_pod_clear) struct cw_manifest_pod pod = { 0 };
	struct cw_error error = { "" };

	REQUIRE(is_name(entry->kind) && is_name(entry->namespace) && is_name(entry->name));
	if (fuzz_refused(cw_manifest_pod_read(entry->pod, &devices, &pod, &error), &error)) {
		REQUIRE(cw_text_after(error.message, path));
		return;
	}
	REQUIRE(pod.spec.container_count > 0);
	REQUIRE(pod.spec.container_count <= CW_MANIFEST_MAX_CONTAINERS);
	REQUIRE(pod.spec.qos == CW_QOS_GUARANTEED || pod.qos_cause.message[0]);
	for (size_t i = 0; i < pod.spec.container_count; i++)
		check_container(&pod, i);
}

void fuzz_one(char *input, size_t size)
{
	CW_AUTO(cw_manifest_clear) struct cw_manifest manifest = { 0 };
	const char *path = fuzz_write("pods.yaml", input, size);
	struct cw_error error = { "" };
	size_t pods = 0;

	if (fuzz_refused(cw_manifest_read(&manifest, path, &error), &error)) {
		REQUIRE(cw_text_after(error.message, path));
		return;
	}
	for (size_t i = 0; i < manifest.count; i++) {
		check_entry(&manifest.entries[i], path);
		pods += manifest.entries[i].replicas;
	}
	REQUIRE(pods <= CW_MANIFEST_MAX_PODS);
}
