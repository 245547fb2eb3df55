#include "support/scratch.h"

#include "base/cleanup.h"
#include "base/cpuset.h"

static struct cw_cpuset set_of(const char *list)
{
	struct cw_cpuset set;

	assert_int_equal(cw_cpuset_parse(list, &set), 0);
	return set;
}

static void test_lists_become_canonical(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "", "" },
		{ " \n", "" },
		{ "0", "0" },
		{ "1,0", "0-1" },
		{ " 1 - 3 , 8\n", "1-3,8" },
		{ "2-2,0-4,3", "0-4" },
		{ "63,64,128", "63-64,128" },
		{ "0-1023", "0-1023" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_cpuset set = set_of(rows[i][0]);

		assert_string_equal(CW_CPULIST(&set), rows[i][1]);
	}
}

static void test_a_bad_list_leaves_the_set_alone(CW_UNUSED void **state)
{
	static const struct {
		const char *text;
		int code;
	} rows[] = {
		{ "3-1", -EINVAL },  { "1,", -EINVAL },
		{ ",1", -EINVAL },   { "1-", -EINVAL },
		{ "-1", -EINVAL },   { "1 2", -EINVAL },
		{ "0x1", -EINVAL },  { "1-2-3", -EINVAL },
		{ "1024", -ERANGE }, { "0-99999999999999999999999", -ERANGE },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_cpuset set = set_of("7");

		assert_int_equal(cw_cpuset_parse(rows[i].text, &set), rows[i].code);
		assert_string_equal(CW_CPULIST(&set), "7");
	}
}

static void test_set_algebra(CW_UNUSED void **state)
{
	static const struct {
		const char *a, *b, *either, *both, *only_a;
		int count;
	} rows[] = {
		{ "", "", "", "", "", 0 },
		{ "0-3", "2-5", "0-5", "2-3", "0-1", 4 },
		{ "63-64", "0-1023", "0-1023", "63-64", "", 2 },
		{ "1023", "0", "0,1023", "", "1023", 1 },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_cpuset a = set_of(rows[i].a), b = set_of(rows[i].b);
		struct cw_cpuset either = cw_cpuset_or(&a, &b), both = cw_cpuset_and(&a, &b);
		struct cw_cpuset only_a = cw_cpuset_minus(&a, &b);

		assert_string_equal(CW_CPULIST(&either), rows[i].either);
		assert_string_equal(CW_CPULIST(&both), rows[i].both);
		assert_string_equal(CW_CPULIST(&only_a), rows[i].only_a);
		assert_int_equal(cw_cpuset_count(&a), rows[i].count);
		assert_int_equal(cw_cpuset_overlaps(&a, &b), *rows[i].both != '\0');
		assert_int_equal(cw_cpuset_is_subset(&a, &b), *rows[i].only_a == '\0');
	}
}

static void test_the_longest_list_fits(CW_UNUSED void **state)
{
	struct cw_cpuset set = { 0 }, again;

	for (int cpu = 0; cpu < CW_MAX_CPUS; cpu++)
		if (cpu % 3 != 2)
			cw_cpuset_add(&set, cpu);
	again = set_of(CW_CPULIST(&set));
	assert_true(cw_cpuset_equal(&set, &again));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_lists_become_canonical),
		cmocka_unit_test(test_a_bad_list_leaves_the_set_alone),
		cmocka_unit_test(test_set_algebra),
		cmocka_unit_test(test_the_longest_list_fits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
