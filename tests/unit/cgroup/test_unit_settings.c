#include "support/scratch.h"

#include <string.h>

#include "cgroup/unit_settings.h"

static void test_masks_are_little_endian_bytes(CW_UNUSED void **state)
{
	static const struct {
		const char *cpus;
		size_t size;
		uint8_t bytes[16];
	} rows[] = {
		{ "", 0, { 0 } },
		{ "2-3", 1, { 0x0c } },
		{ "7-8", 2, { 0x80, 0x01 } },
		{ "1,63-65", 9, { 0x02, 0, 0, 0, 0, 0, 0, 0x80, 0x03 } },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		uint8_t mask[CW_MAX_CPUS / 8];
		struct cw_cpuset cpus;

		memset(mask, 0xff, sizeof(mask));
		assert_int_equal(cw_cpuset_parse(rows[i].cpus, &cpus), 0);
		assert_int_equal(cw_systemd_encode_cpus(&cpus, mask), rows[i].size);
		assert_memory_equal(mask, rows[i].bytes, sizeof(rows[i].bytes));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_masks_are_little_endian_bytes) };

	return cmocka_run_group_tests_name("systemd", tests, NULL, NULL);
}
