#include "support/scratch.h"

#include "base/cleanup.h"
#include "settings/options.h"

struct row {
	const char *words[8];
	int result;
	const char *values; /* output, switch, first item, second item */
};

static void check(const struct row *row, bool takes_command)
{
	const char *output = "-", *quiet = "-", *items[2] = { "-", "-" };
	size_t item_count = 0;
	const struct cw_option options[] = {
		CW_OPTION_OUTPUT(&output),
		{ .name = "quiet", .value = &quiet },
		{ .name = "item",
		  .argument = "X",
		  .value = items,
		  .count = &item_count,
		  .limit = 2 },
		{ 0 },
	};
	const struct cw_option *const tables[] = { options, NULL };
	const struct cw_usage usage = { .tables = tables, .takes_command = takes_command };
	char *argv[CW_ARRAY_SIZE(row->words) + 1] = { "test" }, values[64];
	int argc = 1;

	for (; row->words[argc - 1]; argc++)
		argv[argc] = (char *)row->words[argc - 1];
	assert_int_equal(cw_options_parse(&usage, argc, argv), row->result);
	snprintf(values, sizeof(values), "%s %s %s %s", output, quiet, items[0], items[1]);
	assert_string_equal(values, row->values);
}

static void test_command_lines(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		{ { NULL }, 1, "- - - -" },
		{ { "-ojson", "file" }, 2, "json - - -" },
		{ { "file", "--output", "a", "--output=b" }, 4, "b - - -" },
		{ { "--quiet", "false" }, 2, "- true - -" },
		{ { "--quiet=false" }, 2, "- false - -" },
		{ { "--item=a", "--item", "b" }, 4, "- - a b" },
		{ { "--", "--quiet" }, 2, "- - - -" },
		{ { "--item=a", "--item=b", "--item=c" }, -EINVAL, "- - a b" },
		{ { "--nonsense" }, -EINVAL, "- - - -" },
		{ { "-o" }, -EINVAL, "- - - -" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		check(&rows[i], false);
}

static void test_a_command_keeps_its_own_options(CW_UNUSED void **state)
{
	check(&(struct row){ { "--quiet", "ls", "-o", "x" }, 2, "- true - -" }, true);
}

static void test_output_formats(CW_UNUSED void **state)
{
	bool json;

	assert_true(cw_options_wants_json("json", &json) == 0 && json);
	assert_true(cw_options_wants_json(NULL, &json) == 0 && !json);
	assert_int_equal(cw_options_wants_json("yaml", &json), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_command_lines),
		cmocka_unit_test(test_a_command_keeps_its_own_options),
		cmocka_unit_test(test_output_formats),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
