#include "support/scratch.h"

#include "base/json.h"
#include "report/status.h"

/* The status of a node whose one container has that name, or that has none. */
static json_t *status_with(const char *name)
{
	static const struct cw_hierarchy hierarchy = { .mounts = { { "/sys/fs/cgroup", true } } };
	static const struct cw_shield_status shields = { { false, true }, { 0, 3 }, true };
	CW_AUTO_FREE struct cw_snapshot *snapshot =
		malloc(sizeof(*snapshot) + sizeof(snapshot->containers[0]));

	*snapshot = (struct cw_snapshot){
		.policy = CW_CPU_POLICY_STATIC,
		.mode = CW_MODE_OBSERVING,
		.following = true,
		.reserved = { { 0x1 } },
		.exclusive = { { 0xe } },
		.counters = { .violations = { 4, 3, 2, 1 }, .repairs = { 4 } },
		.container_count = name != NULL,
	};
	snapshot->containers[0] = (struct cw_container_view){
		.identity = { .pod_uid = "1-2", .namespace = "shop", .pod = "db-0" },
		.qos = CW_QOS_GUARANTEED,
		.placement = CW_PLACEMENT_EXCLUSIVE,
		.cpus = snapshot->exclusive,
		.cgroup = "/kubepods/pod1-2/c0ffee",
	};
	cw_text_copy(snapshot->containers[0].identity.name, CW_NAME_SIZE, name ?: "");
	return cw_status_json(snapshot, &hierarchy, &shields);
}

static char *print(const json_t *status)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cw_status_print(out, status);
	assert_int_equal(fclose(out), 0);
	return text;
}

static void test_the_keys_that_scripts_rely_on(CW_UNUSED void **state)
{
	static const char *const fields[][2] = {
		{ "namespace", "shop" }, { "pod", "db-0" },
		{ "name", "main" },      { "pod_uid", "1-2" },
		{ "cpus", "1-3" },       { "cgroup", "/sys/fs/cgroup/kubepods/pod1-2/c0ffee" },
	};
	json_auto_t *status = status_with("main");
	const json_t *container = json_array_get(cw_json_at(status, "containers"), 0);

	assert_string_equal(cw_json_text(status, "reserved"), "0");
	assert_true(json_is_string(cw_json_at(status, "shared")));
	assert_true(json_is_true(cw_json_at(container, "exclusive")));
	for (size_t i = 0; i < CW_ARRAY_SIZE(fields); i++)
		assert_string_equal(cw_json_text(container, fields[i][0]), fields[i][1]);
}

static void test_a_node_with_no_containers(CW_UNUSED void **state)
{
	json_auto_t *status = status_with(NULL);
	CW_AUTO_FREE char *text = print(status);

	assert_string_equal(text, "Policy      static, allocated by kubelet, observing\n"
				  "Reserved    0\n"
				  "Shared      none\n"
				  "Exclusive   1-3\n"
				  "Shields     irq (3 unmovable) (irqbalance is running)\n"
				  "Violations  drift 4, reserved_cpu 3, foreign_cpu 2, escape 1\n"
				  "Repairs     drift 4, reserved_cpu 0, foreign_cpu 0, escape 0\n"
				  "\nNo containers.\n");
}

static void test_names_stay_in_their_column(CW_UNUSED void **state)
{
	static const struct {
		const char *name, *title, *cell;
	} rows[] = {
		{ "caf\u00e9", "CONTAINER", "caf\u00e9     " },
		{ "\"%s\" \\", "CONTAINER", "\"%s\" \\   " },
		{ "a\nb\033[2J", "CONTAINER    ", "a\\x0ab\\x1b[2J" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		json_auto_t *status = status_with(rows[i].name);
		const json_t *container = json_array_get(cw_json_at(status, "containers"), 0);
		CW_AUTO_FREE char *text = print(status);
		char table[256];

		snprintf(table, sizeof(table),
			 "\n\nNAMESPACE  POD   %s  QOS         PLACEMENT  CPUS\n"
			 "shop       db-0  %s  Guaranteed  exclusive  1-3\n",
			 rows[i].title, rows[i].cell);
		assert_mentions(text, table);
		assert_string_equal(cw_json_text(container, "name"), rows[i].name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_keys_that_scripts_rely_on),
		cmocka_unit_test(test_a_node_with_no_containers),
		cmocka_unit_test(test_names_stay_in_their_column),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
