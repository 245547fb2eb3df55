#include "support/scratch.h"

#include "base/cleanup.h"
#include "base/cpumask.h"

static void test_masks_and_lists_agree(CW_UNUSED void **state)
{
	static const char *const rows[][3] = {
		/* as the kernel prints it, as a list, as we write it */
		{ "f3\n", "0-1,4-7", "f3" },
		{ "00", "", "0" },
		{ "0000,0000000c\n", "2-3", "c" },
		{ "1,80000000,00000001\n", "0,63-64", "1,80000000,00000001" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_cpuset set;

		assert_int_equal(cw_cpumask_parse(rows[i][0], &set), 0);
		assert_string_equal(CW_CPULIST(&set), rows[i][1]);
		assert_string_equal(cw_cpumask_format(&set, &(struct cw_cpulist){ "" }),
				    rows[i][2]);
	}
}

static void test_what_is_no_mask_is_refused(CW_UNUSED void **state)
{
	static const char *const rows[] = { "", "f,", ",f", "0xf", "123456789", "f\nf", "-1" };
	struct cw_cpuset set;

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		assert_int_equal(cw_cpumask_parse(rows[i], &set), -EINVAL);
}

static void test_cpus_that_cannot_be_online_are_dropped(CW_UNUSED void **state)
{
	struct cw_cpuset set;

	assert_int_equal(
		cw_cpumask_parse("f,80000000,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,"
				 "0,0,0,0,0,0,0,3",
				 &set),
		0);
	assert_string_equal(CW_CPULIST(&set), "0-1,1023");
	assert_int_equal(cw_cpuset_parse_possible("2,1000-4095,8191\n", &set), 0);
	assert_string_equal(CW_CPULIST(&set), "2,1000-1023");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_masks_and_lists_agree),
		cmocka_unit_test(test_what_is_no_mask_is_refused),
		cmocka_unit_test(test_cpus_that_cannot_be_online_are_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
