#include "support/scratch.h"

#include "model/pin.h"

#define FIFTY "01234567890123456789012345678901234567890123456789"
#define TOO_LONG FIFTY FIFTY FIFTY FIFTY FIFTY

static void test_a_target_has_one_spelling(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "unit/redis-server", "unit/redis-server.service" },
		{ "unit/php8.2-fpm", "unit/php8.2-fpm.service" },
		{ "unit/pg@15-main.service", "unit/pg@15-main.service" },
		{ "unit/a\\x2db.slice", "unit/a\\x2db.slice" },
		{ "docker/web_1.a", "docker/web_1.a" },
		{ "cgroup//a//b c/.d/", "cgroup/a/b c/.d" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_pin_workload workload;
		struct cw_error error;

		assert_int_equal(cw_pin_workload_parse(rows[i][0], &workload, &error), 0);
		assert_string_equal(workload.text, rows[i][1]);
	}
}

static void test_a_bad_target_gets_its_cause(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "redis", "give unit/NAME" },
		{ "units/redis", "give unit/NAME" },
		{ "unit/", "not the name of a unit" },
		{ "unit/../../passwd", "not the name of a unit" },
		{ "unit/a\nb", "'a\\x0ab' is not" },
		{ "unit/ssh.socket", "runs no workload" },
		{ "unit/getty@", "is a template" },
		{ "podman/a/b", "not the name of a container" },
		{ "cgroup/", "the root cgroup" },
		{ "cgroup/a/../..", "cannot have '.' or '..'" },
		{ "cgroup/\xff", "UTF-8" },
		{ "unit/" TOO_LONG, "253 bytes at most" },
		{ "cgroup/" TOO_LONG TOO_LONG TOO_LONG, "253 bytes at most" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_pin_workload workload;
		struct cw_error error;

		assert_int_equal(cw_pin_workload_parse(rows[i][0], &workload, &error), -EINVAL);
		assert_mentions(error.message, rows[i][1]);
	}
}

static void test_a_request_is_for_whole_cpus(CW_UNUSED void **state)
{
	static const struct {
		const char *cpus, *cpuset;
		int count;
		const char *cause;
	} rows[] = {
		{ "2", NULL, 2, "" },
		{ "2000m", " 4, 6 ", 2, "" },
		{ NULL, "4-6", 3, "" },
		{ NULL, NULL, 0, "give --cpus or --cpuset" },
		{ "1.5", NULL, 0, "--cpus cannot be '1.5'" },
		{ "0", NULL, 0, "from 1 to 1024" },
		{ "1025", NULL, 0, "from 1 to 1024" },
		{ NULL, "", 0, "--cpuset cannot be ''" },
		{ NULL, "1024", 0, "the highest CPU is 1023" },
		{ "3", "4-5", 0, "--cpuset has 2 CPUs and --cpus says 3" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_pin_spec spec = { 0 };
		struct cw_error error = { "" };
		int r = cw_pin_spec_read_cpus(&spec, "--", rows[i].cpus, rows[i].cpuset, &error);

		assert_int_equal(r == 0 ? (int)(spec.demand.cpu_milli / 1000) : 0, rows[i].count);
		assert_mentions(error.message, rows[i].cause);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_target_has_one_spelling),
		cmocka_unit_test(test_a_bad_target_gets_its_cause),
		cmocka_unit_test(test_a_request_is_for_whole_cpus),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
