#include "model/target.h"

#include "support/scenario.h"

static void cpus_come_from_the_target_and_its_pools(CW_UNUSED void **state)
{
	static const struct {
		const char *owned;
		bool uses_shared, uses_reserved;
		const char *shared, *online, *cpus;
	} rows[] = {
		{ "", false, false, "4-7", "0-7", "" },
		{ "2-3", false, false, "4-7", "0-7", "2-3" },
		{ "2-3", false, false, "4-7", "0-2", "2" },
		{ "2-3", false, false, "4-7", "0-1", "" },
		{ "2-3", true, false, "4-7", "0-7", "2-7" },
		{ "", true, false, "4-7", "0-5", "4-5" },
		{ "", true, true, "4-7", "1-7", "1,4-7" },
		{ "", false, true, "4-7", "0-7", "0-1" },
		{ "", true, false, "", "0-7", "0-1" },
		{ "", true, false, "4-7", "0-3", "0-1" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		const struct cw_target target = {
			.owned = scenario_cpus(rows[i].owned),
			.uses_shared = rows[i].uses_shared,
			.uses_reserved = rows[i].uses_reserved,
		};
		const struct cw_pools pools = {
			.online = scenario_cpus(rows[i].online),
			.reserved = scenario_cpus("0-1"),
			.shared = scenario_cpus(rows[i].shared),
		};
		struct cw_cpuset cpus = cw_target_cpus(&target, &pools);

		assert_string_equal(CW_CPULIST(&cpus), rows[i].cpus);
	}
}

static void every_field_of_a_target_counts(CW_UNUSED void **state)
{
	static const struct cw_target targets[] = {
		{ 0 },
		{ .cgroup_id = 1 },
		{ .owned.words[CW_CPUSET_WORDS - 1] = 1 },
		{ .uses_shared = true },
		{ .uses_reserved = true },
		{ .is_starting = true },
		{ .is_advisory = true },
		{ .may_lag = true },
		{ .original = CW_ORIGINAL_FOUND },
		{ .original = CW_ORIGINAL_EMPTY },
		{ .quota = CW_QUOTA_LIFT },
		{ .quota = CW_QUOTA_RESTORE },
		{ .parent_has_quota = true },
		{ .watches_tasks = true },
		{ .tasks_may_leave = true },
		{ .tasks_may_ask_for_reserved = true },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(targets); i++)
		for (size_t j = 0; j < CW_ARRAY_SIZE(targets); j++)
			assert_int_equal(cw_target_equal(&targets[i], &targets[j]), i == j);
}

static void every_pool_counts(CW_UNUSED void **state)
{
	static const struct cw_pools pools[] = {
		{ .online.words[0] = 1 },
		{ .online.words[0] = 2 },
		{ .online.words[0] = 1, .reserved.words[0] = 1 },
		{ .online.words[0] = 1, .shared.words[0] = 1 },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(pools); i++)
		for (size_t j = 0; j < CW_ARRAY_SIZE(pools); j++)
			assert_int_equal(cw_pools_equal(&pools[i], &pools[j]), i == j);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpus_come_from_the_target_and_its_pools),
		cmocka_unit_test(every_field_of_a_target_counts),
		cmocka_unit_test(every_pool_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
