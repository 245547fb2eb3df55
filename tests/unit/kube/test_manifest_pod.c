#include "support/scratch.h"

#include "kube/manifest_pod.h"

#define APP(resources) "containers: [{name: a, resources: {" resources "}}]"
#define WHOLE "limits: {cpu: 2, memory: 1Gi}"

static struct cw_device gpus[] = { { "x.io/gpu", 1 }, { "x.io/nic", 4 }, { "x.io/gpu", 2 } };

/* The demand of the last container or why it has none, and its devices; or else the error. */
static void summarise(struct cw_field object, struct cw_error *summary)
{
	CW_AUTO(cw_manifest_pod_clear) struct cw_manifest_pod pod = { 0 };
	const struct cw_devices devices = { gpus, CW_ARRAY_SIZE(gpus) };
	const struct cw_container_spec *last;

	if (cw_manifest_pod_read(object, &devices, &pod, summary) < 0)
		return;
	last = &pod.spec.containers[pod.spec.container_count - 1];
	if (cw_pod_demand(&pod.spec, last))
		cw_error_format(summary, "%d CPUs", cw_pod_demand(&pod.spec, last));
	else
		cw_manifest_pod_explain(&pod, last, summary);
	for (size_t i = 0; i < last->device_count; i++)
		cw_error_format(summary, "%s, near %d", summary->message,
				(int)last->device_nodes[i]);
	cw_error_format(summary, "%s.", summary->message);
}

static void check(const char *const rows[][2], size_t count)
{
	for (size_t i = 0; i < count; i++) {
		CW_AUTO(cw_document_free) struct cw_document *document = NULL;
		struct cw_error summary;
		char text[512];
		int size = snprintf(text, sizeof(text), "spec:\n  %s", rows[i][0]);

		assert_int_equal(cw_document_parse("f", text, size, &document, &summary), 0);
		summarise(cw_field_item(cw_document_roots(document), 0), &summary);
		assert_mentions(summary.message, rows[i][1]);
	}
}

static void test_who_gets_exclusive_cpus(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ APP(WHOLE), "2 CPUs." },
		{ APP(WHOLE ", requests: {cpu: 2000m, memory: 1024Mi}"), "2 CPUs." },
		{ APP("limits: {cpu: 2.0, memory: 1G, hugepages-1Gi: 2Gi, y.io/z: 1}"), "2 CPUs." },
		{ APP("limits: {cpu: 1.5, memory: 1G}"), "1500m is not a whole number of CPUs." },
		{ APP(""), "BestEffort: no CPU or memory request or limit." },
		{ APP("limits: {cpu: 0, ephemeral-storage: 1G}"), "BestEffort" },
		{ APP("limits: {cpu: 2}"), "Burstable: no memory limit." },
		{ APP("requests: {cpu: 2}"), "Burstable: no CPU or memory limit." },
		{ APP(WHOLE ", requests: {cpu: 0}"), "Burstable: the CPU request is below" },
		{ APP(WHOLE ", requests: {memory: 1G}"), "Burstable: the memory request is below" },
		{ "initContainers: [{name: i}]\n  " APP(WHOLE), "limit in i." },
		{ "resources: {" WHOLE "}\n  " APP(WHOLE), "the pod sets spec.resources" },
		{ "resources: {}\n  " APP(WHOLE), "2 CPUs." },
		{ "resources: {limits: {}, requests: {}}\n  " APP(WHOLE), "2 CPUs." },
		{ "resources: {limits: {pids: 2048}}\n  " APP(WHOLE), "2 CPUs." },
		{ APP(WHOLE) "\nstatus: {qosClass: Burstable}",
		  "Burstable: status.qosClass says so" },
		{ APP("limits: {cpu: 2}") "\nstatus: {qosClass: Guaranteed}", "2 CPUs." },
	};

	check(rows, CW_ARRAY_SIZE(rows));
}

static void test_devices(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ APP("limits: {x.io/nic: 8}"), "limit, near 4." },
		{ APP("limits: {x.io/nic: 0}"), "limit." },
		{ APP("limits: {x.io/nic: 1, x.io/gpu: 1}"), "limit, near 4, near 3." },
		{ APP("limits: {x.io/gpu: 2}"), "limit, near 1, near 2." },
	};

	check(rows, CW_ARRAY_SIZE(rows));
}

static void test_mistakes_are_named(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ APP("limits: {pids: 2048}"), "unknown resource 'pids'" },
		{ APP("limit: {cpu: 2}"), "f:2: unknown key 'limit' under resources" },
		{ APP("limits: {cpus: 2}"), "unknown resource 'cpus'" },
		{ APP("limits: {memory: 1GB}"), "memory: '1GB' is not a quantity" },
		{ APP("limits: {cpu: -1}"), "cpu: '-1' is not a quantity" },
		{ APP("limits: {cpu: }"), "cpu: '' is not a quantity" },
		{ APP("limits: {cpu: 1e30}"), "out of range" },
		{ APP("limits: [cpu: 2]"), "limits must be a map, not a list" },
		{ APP(WHOLE ", requests: {cpu: 3}"), "request 3 is above its limit 2" },
		{ APP("limits: {cpu: 0}, requests: {cpu: 3}"),
		  "Burstable: no CPU or memory limit" },
		{ "containers: [{name: a, resource: {}}]", "did you mean 'resources'" },
		{ "containers: [{name: a, " WHOLE "}]", "indent it under resources" },
		{ "containers: [{name: a}, {name: a}]", "a second container named 'a'" },
		{ "containers: [{image: a}]", "has no name" },
		{ "containers: []", "no spec.containers" },
		{ "initcontainers: []\n  " APP(""), "did you mean 'initContainers'" },
		{ "initContainers: [{name: i, restartPolicy: always}]\n  " APP(""),
		  "must be Always" },
	};

	check(rows, CW_ARRAY_SIZE(rows));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_who_gets_exclusive_cpus),
		cmocka_unit_test(test_devices),
		cmocka_unit_test(test_mistakes_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
