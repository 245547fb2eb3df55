#include "support/scratch.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "cgroup/cgroup.h"
#include "cgroup/nesting.h"

static struct cw_cpuset set_of(const char *list)
{
	struct cw_cpuset cpus;

	assert_int_equal(cw_cpuset_parse(list, &cpus), 0);
	return cpus;
}

/* Every file is the same pipe, which keeps the order of the writes. */
static void test_all_grow_from_the_top_before_any_shrinks(CW_UNUSED void **state)
{
	char file[64], written[64] = "";
	struct cw_cpuset_move moves[] = {
		{ file, set_of("0-3"), set_of("4-7"), -1 },
		{ "missing", set_of("1"), set_of("4"), 0 },
		{ file, set_of("1-2"), set_of("5-6"), -1 },
		{ file, set_of("2"), set_of("2"), -1 },
	};
	int ends[2];

	assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
	snprintf(file, sizeof(file), "/proc/self/fd/%d", ends[1]);
	cw_nesting_move(AT_FDCWD, moves, CW_ARRAY_SIZE(moves));
	assert_true(read(ends[0], written, sizeof(written) - 1) > 0);
	assert_int_equal(close(ends[0]) | close(ends[1]), 0);

	assert_string_equal(written, "0-7"     /* the parent grows */
				     "1-2,5-6" /* its child grows */
				     "5-6"     /* and shrinks */
				     "4-7");   /* the parent shrinks */
	for (size_t i = 0; i < CW_ARRAY_SIZE(moves); i++)
		assert_int_equal(moves[i].result, i == 1 ? -ENOENT : 0);
}

static void test_only_ancestors_that_lack_a_cpu_are_widened(CW_UNUSED void **state)
{
	static const struct {
		const char *before, *after;
		int result;
	} rows[] = {
		{ "0-7", "0-7", 0 },
		{ "\n", "", 0 },
		{ "1,4", "1,4-5", 1 },
	};
	const struct cw_cpuset wanted = set_of("4-5");

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO_CLOSE int fd = -1;
		struct cw_cpuset cpus;

		scratch_write("cpuset.cpus", rows[i].before);
		fd = open("cpuset.cpus", O_RDWR | O_CLOEXEC);
		assert_int_equal(cw_nesting_widen(fd, &wanted, false), rows[i].result);
		assert_int_equal(cw_cgroup_read_cpus(fd, &cpus), 0);
		assert_string_equal(CW_CPULIST(&cpus), rows[i].after);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_all_grow_from_the_top_before_any_shrinks),
		scratch_test(test_only_ancestors_that_lack_a_cpu_are_widened),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
