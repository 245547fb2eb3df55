#include "support/scratch.h"

#include "model/memory.h"

static void test_a_node_with_no_memory_uses_the_nearest(CW_UNUSED void **state)
{
	static struct cw_topology topology = {
		.online = { { 0xf } },
		.cpus = { { .node = 0 }, { .node = 1 }, { .node = 2 }, { .node = 3 } },
		.has_distances = true,
		.distances = { [1] = { 12, 10, 32, 32 }, [3] = { 20, 32, 20, 10 } },
	};
	static const struct {
		uint64_t cpus, nodes;
	} rows[] = { { 0x1, 0x1 }, { 0x2, 0x1 }, { 0x4, 0x4 },
		     { 0x6, 0x5 }, { 0x8, 0x5 }, { 0x10, 0 } };

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		const struct cw_cpuset cpus = cw_cpuset_of_word(rows[i].cpus);

		assert_int_equal(cw_local_nodes(&topology, &cpus, 0x5), rows[i].nodes);
	}
}

static void test_amounts_read_as_people_say_them(CW_UNUSED void **state)
{
	assert_string_equal(CW_BYTES(0), "0 KiB");
	assert_string_equal(CW_BYTES((1 << 20) - 1), "1.0 MiB");
	assert_string_equal(CW_BYTES(97 << 20), "97 MiB");
	assert_string_equal(CW_BYTES(UINT64_C(1536) << 20), "1.5 GiB");
	assert_string_equal(CW_BYTES(UINT64_MAX), "16 EiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_node_with_no_memory_uses_the_nearest),
		cmocka_unit_test(test_amounts_read_as_people_say_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
