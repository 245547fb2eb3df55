#include "support/scratch.h"

#include <math.h>

#include "base/cleanup.h"
#include "kernel/load.h"

static struct cw_load before, after;

static void read_load(const char *text, struct cw_load *load)
{
	scratch_write("stat", text);
	assert_int_equal(cw_load_read("stat", load), 0);
}

static void test_load_between_two_readings(CW_UNUSED void **state)
{
	read_load("cpu  9 9 9 9\n"
		  "cpu0 10 0 10 100 10 0 0 0 5 0\n"
		  "cpu1 10 0 0 100 10 0 0 0 0 0\n"
		  "cpu2 1 0 0 1\n"
		  "cpu3 1 0 0 1\n",
		  &before);
	read_load("cpu0 20 1 15 170 15 2 3 4 15 0\n"
		  "cpu1 20 0 0 100 8 0 0 0 0 0\n"
		  "cpu2 1 0 0 1\n"
		  "cpu4 5 0 0 5\n"
		  "cpu1024 5 0 0 5\n"
		  "intr 1 2 3\n",
		  &after);
	assert_string_equal(CW_CPULIST(&after.online), "0-2,4");
	assert_int_equal(after.steal[0], 4);
	assert_true(cw_load_between(&before, &after, 0) == 0.25);
	assert_true(cw_load_between(&before, &after, 1) == 1);
	/* No tick has passed; it went offline; it came online. */
	for (int cpu = 2; cpu <= 4; cpu++)
		assert_true(isnan(cw_load_between(&before, &after, cpu)));
	assert_int_equal(cw_load_read("missing", &after), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = { scratch_test(test_load_between_two_readings) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
