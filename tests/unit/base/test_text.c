#include "support/scratch.h"

#include "base/cleanup.h"
#include "base/text.h"

static void test_escaping(CW_UNUSED void **state)
{
	static const struct {
		const char *source, *escaped;
		bool is_utf8;
	} rows[] = {
		{ "caf\u00e9 \U0001f600", "caf\u00e9 \U0001f600", true },
		{ "a\n\033[2J\x7f", "a\\x0a\\x1b[2J\\x7f", true },
		{ "\xc2\x9b", "\\xc2\\x9b", true }, /* a C1 control */
		{ "\xe2\x80\xaez\xe2\x80\xac", "\\xe2\\x80\\xaez\\xe2\\x80\\xac",
		  true },                                     /* right to left */
		{ "\xc0\xaf", "\\xc0\\xaf", false },          /* overlong */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80", false }, /* a surrogate */
		{ "\xe2\x82", "\\xe2\\x82", false },          /* cut short */
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		assert_string_equal(CW_PRINTABLE(rows[i].source), rows[i].escaped);
		assert_int_equal(cw_text_is_utf8(rows[i].source), rows[i].is_utf8);
	}
}

static void test_what_does_not_fit_is_cut(CW_UNUSED void **state)
{
	char room[4];

	assert_string_equal(cw_text_escape(room, sizeof(room), "ab\u00e9"), "ab");
	assert_string_equal(cw_text_escape(room, sizeof(room), "\n"), "");
	assert_true(cw_text_copy(room, sizeof(room), "abc"));
	assert_false(cw_text_copy(room, sizeof(room), "wxyz"));
	assert_string_equal(room, "wxy");
}

static void test_prefixes(CW_UNUSED void **state)
{
	assert_string_equal(cw_text_after("--flag", "--"), "flag");
	assert_null(cw_text_after("-", "--"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_escaping),
		cmocka_unit_test(test_what_does_not_fit_is_cut),
		cmocka_unit_test(test_prefixes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
