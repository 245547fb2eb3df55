/* The input is two selectors, on a line each. */
#include "fuzz.h"

#include "base/selector.h"

/* An object is the one value that all its labels have. */
static const char *label_of(const void *object, CW_UNUSED const char *key)
{
	return object;
}

static struct cw_selector *parse(const char *text)
{
	struct cw_selector *selector = NULL;
	struct cw_error error = { "" };
	int r = cw_selector_parse(text, &selector, &error);

	REQUIRE(fuzz_refused(r, &error) == !selector);
	return selector;
}

static bool is_blank(const char *text)
{
	return !text[strspn(text, " \t\r\n")];
}

void fuzz_one(char *input, CW_UNUSED size_t size)
{
	static const char *const objects[] = { NULL, "", "a", "db" };
	const char *first_line = strsep(&input, "\n"), *rest = input ?: "a";
	CW_AUTO(cw_selector_free) struct cw_selector *first = parse(first_line);
	CW_AUTO(cw_selector_free) struct cw_selector *second = parse(rest);
	CW_AUTO(cw_selector_free) struct cw_selector *both = NULL;
	CW_AUTO_FREE char *joined = NULL;

	if (!first || !second || is_blank(first_line) || is_blank(rest))
		return;

	/* A comma means "and". */
	REQUIRE(asprintf(&joined, "%s,%s", first_line, rest) > 0);
	both = parse(joined);
	REQUIRE(both);
	for (size_t i = 0; i < CW_ARRAY_SIZE(objects); i++)
		REQUIRE(cw_selector_matches(both, label_of, objects[i]) ==
			(cw_selector_matches(first, label_of, objects[i]) &&
			 cw_selector_matches(second, label_of, objects[i])));
}
