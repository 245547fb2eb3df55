#include "support/scenario.h"

#include "model/withheld.h"

static void add(struct cw_withheld *withheld, const char *cgroup, const char *list)
{
	struct cw_cpuset cpus = scenario_cpus(list);

	cw_withheld_add(withheld, cgroup, &cpus);
}

static void test_each_cpu_has_one_holder(CW_UNUSED void **state)
{
	struct cw_withheld withheld = { 0 };
	struct cw_error text;

	add(&withheld, "/a", "2-3");
	add(&withheld, "/a/within", "3");
	add(&withheld, "/b\n", "3,6");
	add(&withheld, "", "2-7");
	assert_string_equal(cw_withheld_describe(&withheld, &text),
			    "CPUs 2-3 are held by cgroup /a, and CPUs 6 by cgroup /b\\x0a, and "
			    "CPUs 4-5,7 by some other cpuset");
	assert_string_equal(CW_CPULIST(&withheld.cpus), "2-7");
}

static void test_holders_that_do_not_fit_lose_only_their_names(CW_UNUSED void **state)
{
	struct cw_withheld withheld = { 0 };

	for (int cpu = 0; cpu < 20; cpu++) {
		char name[16];

		snprintf(name, sizeof(name), "%d", cpu);
		add(&withheld, name, name);
	}
	assert_int_equal(withheld.count, CW_MAX_HOLDERS);
	assert_string_equal(CW_CPULIST(&withheld.cpus), "0-19");
	assert_string_equal(CW_CPULIST(&withheld.holders[CW_MAX_HOLDERS - 1].cpus), "7-19");
	assert_string_equal(withheld.holders[CW_MAX_HOLDERS - 1].cgroup, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_cpu_has_one_holder),
		cmocka_unit_test(test_holders_that_do_not_fit_lose_only_their_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
