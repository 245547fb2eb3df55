#include "support/scratch.h"

#include "base/selector.h"

#define SIXTY_FOUR "0123456789012345678901234567890123456789012345678901234567890123"

static const char *look_up(const void *object, const char *key)
{
	for (const char *const *label = object; *label; label += 2)
		if (strcmp(label[0], key) == 0)
			return label[1];
	return NULL;
}

static void test_matching(CW_UNUSED void **state)
{
	static const char *const labels[] = { "a", "b", "empty", "", "k8s.io/in", "in", NULL };
	static const struct {
		const char *text;
		bool matches;
	} rows[] = {
		{ "", true },
		{ " ", true },
		{ "a=b", true },
		{ " a == b ", true },
		{ "a=c", false },
		{ "a!=b", false },
		{ "a!=c", true },
		{ "absent!=c", true },
		{ "a", true },
		{ "absent", false },
		{ "!a", false },
		{ "! absent", true },
		{ "empty=", true },
		{ "absent=", false },
		{ "empty in ()", true },
		{ "a in ()", false },
		{ "a in (x, b)", true },
		{ "a in(x,y)", false },
		{ "absent in (x)", false },
		{ "a notin (b)", false },
		{ "absent notin (b)", true },
		{ "k8s.io/in in (in)", true },
		{ "a=b,c!=d,empty,!f,a in (b,y),h notin (z)", true },
		{ "a=b,absent", false },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO(cw_selector_free) struct cw_selector *selector = NULL;
		struct cw_error error;

		assert_int_equal(cw_selector_parse(rows[i].text, &selector, &error), 0);
		if (cw_selector_matches(selector, look_up, labels) != rows[i].matches)
			fail_msg("wrong verdict for \"%s\"", rows[i].text);
	}
	assert_true(cw_selector_matches(NULL, look_up, labels));
}

static void test_errors(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "a,", "expected a label key at the end" },
		{ "=b", "expected a label key at \"=b\"" },
		{ "a b", "expected =, !=, in or notin at \"b\"" },
		{ "a inside (b)", "expected =, !=, in or notin" },
		{ "a>1", "expected =, !=, in or notin" },
		{ "a in b", "expected \"(\"" },
		{ "a in (b", "expected \",\" or \")\" at the end" },
		{ "!a=b", "expected \",\" at \"=b\"" },
		{ "a=b=c", "expected \",\"" },
		{ "-a", "the key \"-a\"" },
		{ "a/b/c", "the key \"a/b/c\"" },
		{ "Example.com/a", "the prefix" },
		{ "a..b/c", "the prefix" },
		{ "a=b*", "the value \"b*\"" },
		{ "a=" SIXTY_FOUR, "63" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_selector *selector = NULL;
		struct cw_error error;

		assert_int_equal(cw_selector_parse(rows[i][0], &selector, &error), -EINVAL);
		assert_mentions(error.message, rows[i][1]);
		assert_null(selector);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_matching),
		cmocka_unit_test(test_errors),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
