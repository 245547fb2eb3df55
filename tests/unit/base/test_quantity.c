#include "support/scratch.h"

#include "base/cleanup.h"
#include "base/quantity.h"

struct row {
	const char *text;
	int64_t expected; /* the value, or -errno */
};

static void check(int (*parse)(const char *, int64_t *), const struct row *rows, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		int64_t value, got = parse(rows[i].text, &value) ?: value;

		if (got != rows[i].expected)
			fail_msg("'%s' gives %jd", rows[i].text, (intmax_t)got);
	}
}

static void test_cpu_quantities(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		{ "2", 2000 },        { "2.0", 2000 },    { "2000m", 2000 },     { "2e0", 2000 },
		{ "+2.", 2000 },      { ".5", 500 },      { "15E-1", 1500 },     { "0", 0 },
		{ "0.0001", 1 },      { "1001u", 2 },     { "", -EINVAL },       { ".", -EINVAL },
		{ "-1", -EINVAL },    { "1,5", -EINVAL }, { "2 m", -EINVAL },    { "1e", -EINVAL },
		{ "1.2.3", -EINVAL }, { "1E", -ERANGE },  { "1e9999", -ERANGE },
	};

	check(cw_quantity_parse_milli, rows, CW_ARRAY_SIZE(rows));
}

static void test_memory_quantities(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		{ "1Gi", 1 << 30 }, { "1024Mi", 1 << 30 }, { "1G", 1000000000 },
		{ "1.5Ki", 1536 },  { "512m", 1 },         { "9223372036854775807", INT64_MAX },
		{ "8Ei", -ERANGE }, { "1GB", -EINVAL },    { "1gi", -EINVAL },
		{ "1K", -EINVAL },
	};

	check(cw_quantity_parse, rows, CW_ARRAY_SIZE(rows));
}

static void test_durations(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		{ "0", 0 },
		{ "10s", 10000000 },
		{ "1h30m", 5400000000 },
		{ "1.5ms", 1500 },
		{ "1ns", 1 },
		{ "+1s", 1000000 },
		{ "2\u00b5s", 2 },
		{ "2\u03bcs", 2 },
		{ "", -EINVAL },
		{ "10", -EINVAL },
		{ "-1s", -EINVAL },
		{ "1d", -EINVAL },
		{ "9999999999999h", -ERANGE },
	};

	check(cw_duration_parse, rows, CW_ARRAY_SIZE(rows));
}

static int parse_boolean(const char *text, int64_t *number)
{
	bool value = false;
	int r = cw_boolean_parse(text, &value);

	*number = value;
	return r;
}

static void test_booleans(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		{ "1", 1 },         { "t", 1 },          { "True", 1 },
		{ "F", 0 },         { "false", 0 },      { "FALSE", 0 },
		{ "yes", -EINVAL }, { "tRUE", -EINVAL }, { "", -EINVAL },
	};

	check(parse_boolean, rows, CW_ARRAY_SIZE(rows));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_cpu_quantities),
		cmocka_unit_test(test_memory_quantities),
		cmocka_unit_test(test_durations),
		cmocka_unit_test(test_booleans),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
