#include "support/scratch.h"

#include "gate/rules.h"
#include "source/nri_plugin.h"

#define GUARANTEED "kubepods-podu.slice:cri-containerd:ab"
#define BURSTABLE "kubepods-burstable-podu.slice:cri-containerd:ab"

/* What a row leaves out is as for a Guaranteed container "main" with 2 CPUs, in "shop". */
static const struct row {
	const char *what;
	bool is_held;
	const char *path, *name, *namespace, *handler, *cpus, *mark;
	uint64_t shares;
	struct cw_nri_label label, annotation;
	const char *namespaces, *selector;
} rows[] = {
	{ "an owner", .is_held = true },
	{ "an owner from the API server", true,
	  .annotation = { "kubernetes.io/config.source", "api" } },
	{ "an owner under cgroupfs", true, .path = "/kubepods/podu/ab" },
	{ "one that has been given CPUs", .cpus = "2-3" },
	{ "one that the agent has left alone", .mark = "ab" },
	{ "one that forges that", true, .mark = "true" },
	{ "a fraction", .shares = 1536 },
	{ "a Burstable one", .path = BURSTABLE },
	{ "a Burstable one with a claim", true, BURSTABLE, .name = "claimant" },
	{ "a claimant that no selector matches", true, .name = "claimant", .selector = "a=b" },
	{ "a namesake of a claimant", .path = "/kubepods/burstable/podv/ab", .name = "claimant" },
	{ "a static pod", .annotation = { "kubernetes.io/config.source", "file" } },
	{ "our own pod", .label = { "app.kubernetes.io/name", "cpuwarden" } },
	{ "a reserved namespace", .namespace = "kube-system" },
	{ "a claimant there", .name = "claimant", .namespace = "kube-system" },
	{ "a listed namespace", true, .namespaces = "a,shop" },
	{ "another namespace", .namespaces = "a,b" },
	{ "a selected pod", true, .label = { "pin", "yes" }, .selector = "pin=yes" },
	{ "another pod", .label = { "pin", "no" }, .selector = "pin=yes" },
	{ "a sandboxed one", .handler = "kata-qemu" },
	{ "one that is not kubelet's", .path = "/system.slice/ab" },
};

static bool holds(const struct row *row, enum cw_driver driver)
{
	struct cw_claims_entry entry = { .part.owner = { .pod_uid = "u", .name = "claimant" } };
	const struct cw_nri_label mark = { CW_LEFT_ALONE_ANNOTATION, row->mark };
	const struct cw_nri_pod pod = {
		.id = "sandbox",
		.namespace = row->namespace ?: "shop",
		.runtime_handler = row->handler ?: "",
		.labels = &row->label,
		.label_count = row->label.key != NULL,
		.annotations = &row->annotation,
		.annotation_count = row->annotation.key != NULL,
	};
	const struct cw_nri_container container = {
		.pod = &pod,
		.id = "ab",
		.name = row->name ?: "main",
		.cgroups_path = row->path ?: GUARANTEED,
		.resources = { .shares = row->shares ?: 2048, .cpus = row->cpus ?: "" },
		.annotations = &mark,
		.annotation_count = row->mark != NULL,
	};
	json_auto_t *rules = NULL;
	struct cw_trees trees;

	assert_int_equal(cw_trees_init(&trees, "/", driver), 0);
	rules = cw_gate_rules_encode(&(struct cw_gate_rules){
		.agent = "/run/cpuwarden",
		.trees = &trees,
		.runtime_state_dir = ".",
		.reserved_namespaces = "kube-system,cpuwarden",
		.exclusive_namespaces = row->namespaces,
		.exclusive_selector = row->selector,
		.claims = &(struct cw_claims){ .each = &entry, .count = 1 },
	});
	assert_non_null(rules);
	return cw_gate_holds(rules, &container);
}

static void test_it_holds_exactly_those_that_are_to_have_cpus(CW_UNUSED void **state)
{
	for (const struct row *row = rows; row < rows + CW_ARRAY_SIZE(rows); row++)
		if (holds(row, row->path && *row->path == '/' ? CW_DRIVER_CGROUPFS
							      : CW_DRIVER_SYSTEMD) != row->is_held)
			fail_msg("%s is %s", row->what, row->is_held ? "let through" : "held");
}

static void test_a_sandbox_is_known_by_its_shim_too(CW_UNUSED void **state)
{
	scratch_write("io.containerd.runtime.v2.task/k8s.io/sandbox/shim-binary-path",
		      "/bin/containerd-shim-runsc-v1");
	assert_false(holds(&rows[0], CW_DRIVER_SYSTEMD));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_it_holds_exactly_those_that_are_to_have_cpus),
		scratch_test(test_a_sandbox_is_known_by_its_shim_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
