#include "support/scratch.h"

#include "base/backoff.h"
#include "base/cleanup.h"

static void test_delays_double_up_to_the_longest(CW_UNUSED void **state)
{
	static const uint64_t expected[] = { 3, 6, 12, 20, 20 };
	struct cw_backoff backoff = CW_BACKOFF(3, 20);

	for (size_t i = 0; i < CW_ARRAY_SIZE(expected); i++)
		assert_int_equal(cw_backoff_next(&backoff), expected[i]);
}

static void test_a_long_outage_stays_at_the_longest_until_a_reset(CW_UNUSED void **state)
{
	struct cw_backoff backoff = CW_BACKOFF(3, 20);

	for (int failures = 0; failures < 200; failures++)
		assert_in_range(cw_backoff_next(&backoff), 3, 20);
	cw_backoff_reset(&backoff);
	assert_int_equal(cw_backoff_next(&backoff), 3);
	assert_int_equal(cw_backoff_next(&backoff), 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_delays_double_up_to_the_longest),
		cmocka_unit_test(test_a_long_outage_stays_at_the_longest_until_a_reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
