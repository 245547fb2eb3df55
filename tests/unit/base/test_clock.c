#include "support/scratch.h"

#include "base/cleanup.h"
#include "base/clock.h"

static void test_a_rate_has_a_burst_and_then_a_pace(CW_UNUSED void **state)
{
	static const uint64_t interval = 10;
	static const unsigned int burst = 3;
	static const struct {
		uint64_t now;
		int allowed; /* of many tries */
	} rows[] = {
		{ 0, 3 },    /* the burst */
		{ 0, 0 },    /* is spent */
		{ 10, 1 },   /* refusals cost nothing */
		{ 30, 2 },   /* one for each interval */
		{ 9000, 3 }, /* a long rest earns no more than the burst */
	};
	struct cw_rate rate = { 0 };

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		int allowed = 0;

		for (int try = 0; try < 100; try++)
			allowed += cw_rate_allows(&rate, rows[i].now, interval, burst);
		assert_int_equal(allowed, rows[i].allowed);
	}
}

static void test_timevals(CW_UNUSED void **state)
{
	static const struct {
		uint64_t ns;
		struct timeval expected;
	} rows[] = {
		{ 999, { 0, 0 } },
		{ CW_SECOND - 1, { 0, 999999 } },
		{ 3600 * CW_SECOND + 2 * CW_MILLISECOND, { 3600, 2000 } },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		assert_int_equal(CW_TIMEVAL(rows[i].ns)->tv_sec, rows[i].expected.tv_sec);
		assert_int_equal(CW_TIMEVAL(rows[i].ns)->tv_usec, rows[i].expected.tv_usec);
	}
}

static void test_now_is_the_clock_of_bpf(CW_UNUSED void **state)
{
	uint64_t before = cw_clock_read(CLOCK_MONOTONIC), now = cw_now();

	assert_in_range(now, before, cw_clock_read(CLOCK_MONOTONIC));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_rate_has_a_burst_and_then_a_pace),
		cmocka_unit_test(test_timevals),
		cmocka_unit_test(test_now_is_the_clock_of_bpf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
