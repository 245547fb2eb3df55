#include "support/scenario.h"

#include "enforce/seating.h"

static void test_pollers_get_a_core_each_and_a_guests_siblings_share_one(CW_UNUSED void **state)
{
	/* As on most Intel machines: the sibling of CPU n is n + 4. */
	static const struct cw_cores cores = { { 0, 1, 2, 3, 0, 1, 2, 3 } };
	static const struct {
		const char *free, *taken;
		bool needs_sibling;
		int sibling_cpu, chosen;
	} rows[] = {
		{ "2-3,6-7", "", false, -1, 7 }, { "2-3,6", "7", false, -1, 6 },
		{ "2-3", "6-7", false, -1, 3 },  { "2-3,6", "7", true, 7, 3 },
		{ "1,5,7", "", true, -1, 5 },    { "2,6", "7", true, 7, 6 },
		{ "1,3,5", "7", true, -1, 5 },   { "", "2-3", false, -1, -1 },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		const struct cw_seating seating = { &cores, scenario_cpus(rows[i].free),
						    scenario_cpus(rows[i].taken),
						    rows[i].needs_sibling, rows[i].sibling_cpu };

		assert_int_equal(cw_seating_choose(&seating), rows[i].chosen);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_pollers_get_a_core_each_and_a_guests_siblings_share_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
