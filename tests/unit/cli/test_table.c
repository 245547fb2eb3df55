#include "support/scratch.h"

#include <limits.h>

#include "cli/table.h"
#include "report/finding.h"

static char *printed(struct cw_table table, const json_t *items)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cw_table_print(out, table, items);
	assert_int_equal(fclose(out), 0);
	return text;
}

static void test_findings_have_their_cures_beneath_them(CW_UNUSED void **state)
{
	json_auto_t *list = json_array();
	json_auto_t *cpus = json_string("1");
	const struct cw_finding bad = { CW_FAILED,
					{ "bad" },
					{ .values[CW_CURE_RCU_NOCBS] = cpus } };
	struct cw_findings findings = { list, .site = &(struct cw_site){ 0 } };
	CW_AUTO_FREE char *text = NULL;

	cw_findings_add(&findings, "rcu", &bad);
	cw_findings_add(&findings, "governor", &(struct cw_finding){ .message = { "a\nb\xff" } });
	text = printed(cw_findings_table, list);
	assert_string_equal(text, "failed   rcu       bad\n"
				  "                   cure: boot with rcu_nocbs=1\n"
				  "ok       governor  a\\x0ab\\xff\n");
	assert_true(findings.has[CW_FAILED] && !findings.has[CW_WARNING]);
	assert_true(json_is_null(json_object_get(json_array_get(list, 1), "cure")));
}

static void test_a_cell_that_is_too_wide(CW_UNUSED void **state)
{
	static const struct {
		enum cw_column_kind kind;
		const char *text;
	} rows[] = {
		{ CW_COLUMN_TEXT, "x  abcdefg  y\nx  ab     y\n" },
		{ CW_COLUMN_LIST, "x  abcd\u2026  y\nx  ab     y\n" },
		{ CW_COLUMN_NAME, "x  ab\u2026fg  y\nx  ab     y\n" },
		{ CW_COLUMN_NUMBER, "x abcdefg  y\nx     ab  y\n" },
	};
	json_auto_t *items = json_pack("[{ss ss ss} {ss ss ss}]", "a", "x", "b", "abcdefg", "c",
				       "y", "a", "x", "b", "ab", "c", "y");

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		const struct cw_table table = {
			.columns = { { .key = "a" },
				     { .key = "b", .kind = rows[i].kind, .max_width = 5 },
				     { .key = "c" } },
		};
		CW_AUTO_FREE char *text = printed(table, items);

		assert_string_equal(text, rows[i].text);
	}
}

static void test_words_wrap_at_the_margin(CW_UNUSED void **state)
{
	static const struct {
		int start, breaks;
		const char *words, *text;
	} rows[] = {
		{ 2, INT_MAX, "one two three four", "  one two\n  three\n  four" },
		{ 2, 1, "one two three four", "  one two\n  three four" },
		{ 2, INT_MAX, "unbreakable a unbreakable", "  unbreakable\n  a\n  unbreakable" },
		{ 7, INT_MAX, "one two", "\n  one two" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		char text[64] = "";
		struct cw_pen pen = cw_pen_unbounded(fmemopen(text, sizeof(text), "w"), false);

		cw_pen_move(&pen, rows[i].start);
		cw_pen_wrap(&pen, rows[i].words, 2, 9, rows[i].breaks);
		assert_int_equal(fclose(pen.out), 0);
		assert_string_equal(text, rows[i].text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_findings_have_their_cures_beneath_them),
		cmocka_unit_test(test_a_cell_that_is_too_wide),
		cmocka_unit_test(test_words_wrap_at_the_margin),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
