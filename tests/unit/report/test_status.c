#include "support/scratch.h"

#include "base/cleanup.h"
#include "base/json.h"
#include "support/status.h"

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_keys_that_scripts_rely_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
