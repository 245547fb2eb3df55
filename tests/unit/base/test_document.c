#include "support/scratch.h"

#include "base/document.h"

static struct cw_document *parse(const char *text)
{
	struct cw_document *document = NULL;
	struct cw_error error;

	if (cw_document_parse("f", text, strlen(text), &document, &error) < 0)
		fail_msg("%s", error.message);
	return document;
}

static void assert_refused(const char *bytes, size_t size, const char *message)
{
	struct cw_document *document = NULL;
	struct cw_error error;

	assert_int_equal(cw_document_parse("f", bytes, size, &document, &error), -EINVAL);
	assert_mentions(error.message, message);
}

/* In each, the last top-level value has a.b. */
static void test_values_know_their_lines(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "# note\na:\n  b: 2", "f:3: 2" },
		{ "\xef\xbb\xbf---\r\nx: 1\r\n---\r\na: {b: '2'}\r\n---\r\n", "f:4: 2" },
		{ "x: &x {b: 1}\na: {<<: *x}", "f:1: 1" },
		{ "x: &x {b: 1}\na: {b: 2, <<: *x}", "f:2: 2" },
		{ "x: &x {b: 1}\ny: &y {b: 2}\na: {<<: [*y, *x]}", "f:2: 2" },
		{ "a:\n  b: 1\n  b: 1", "f:3: 1" },
		{ "a:\n  b: ~", "f:1: absent" },
		{ "a: {b: 'null'}", "f:1: null" },
		{ "{a: {b: 2}}", "f:1: 2" },
		{ "{}\n{\"x\": [1, {}],\n\"a\": {\n\t\"b\": 0.1}}", "f:4: 0.1" },
		{ "{}{\"a\": {\"b\": true}}", "f:1: true" },
		{ "{}\n{\"x\": \"\\ud83d\\ude00\", \"a\": {\"b\": 2}}", "f:2: 2" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO(cw_document_free) struct cw_document *document = parse(rows[i][0]);
		struct cw_field roots = cw_document_roots(document);
		struct cw_field last = cw_field_item(roots, json_array_size(roots.value) - 1);
		struct cw_field field = cw_field_path(last, "a.b");
		struct cw_error found;

		cw_field_describe(field, &found, "%s", cw_field_text(field) ?: "absent");
		assert_string_equal(found.message, rows[i][1]);
	}
}

static void test_syntax_errors(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "a:\n\tb: 1", "not tabs" },
		{ "a: {{ .Values.a }}", "render it first" },
		{ "a:\u00a01\nb: 2", "replace the no-break spaces" },
		{ "a: 1\nb:\u00a02\n", "replace the no-break spaces" },
		{ "{\n  // note\n  \"a\": 1\n}", "remove the // comment" },
		{ "a: 1\nb: 2\na: 3", "f:3: the key 'a' is given twice" },
		{ "a: *x", "f:1: the alias *x" },
		{ "a: &x [*x]", "f:1: the alias *x" },
		{ "a: {<<: 1}", "'<<' takes a map" },
		{ "a: 1\nb: caf\xe9 au lait", "f:2: " },
		{ "{}\n{}\n{\"a\": }", "f:3: not valid JSON" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		assert_refused(rows[i][0], strlen(rows[i][0]), rows[i][1]);
	assert_refused("a\0:\0", 4, "f:1: a NUL byte");
	assert_refused("\xff\xfe\n\0x", 5, "f:2: broken UTF-16");
}

static void test_limits(CW_UNUSED void **state)
{
	char text[4 * CW_DOCUMENT_MAX_DEPTH];
	int size = sprintf(text, "- &0 [x, x]\n");

	for (int i = 1; i < 30; i++)
		size += sprintf(text + size, "- &%d [*%d, *%d]\n", i, i - 1, i - 1);
	assert_refused(text, size, "once aliases are expanded");

	memset(text, '[', sizeof(text) / 2);
	memset(text + sizeof(text) / 2, ']', sizeof(text) / 2);
	assert_refused(text, sizeof(text), "levels deep");
}

/* Few values, but each copy of the key is a large one. */
static void test_copies_of_a_key_count_by_their_size(CW_UNUSED void **state)
{
	static const struct {
		const char *anchor, *opening, *closing;
	} rows[] = {
		{ "&a ", "{*a : 1}, ", "" },
		{ "&a {? ", "{<<: ", "}" },
	};
	const int count = 150, key_size = (CW_DOCUMENT_MAX_MIB << 20) / (count - 1);

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO_FREE char *text = NULL;
		size_t size;
		FILE *stream = open_memstream(&text, &size);

		fprintf(stream, "- %s%0*d%s\n- [", rows[i].anchor, key_size, 0, rows[i].closing);
		for (int copy = 0; copy < count; copy++)
			fputs(rows[i].opening, stream);
		fputs("*a ", stream);
		for (int copy = 0; copy < count; copy++)
			fputs(rows[i].closing, stream);
		fputs("]", stream);
		assert_int_equal(fclose(stream), 0);
		assert_refused(text, size, "f:2: more than 256 MiB once aliases are expanded");
	}
}

static void test_near_misses(CW_UNUSED void **state)
{
	static const struct {
		const char *typed, *meant;
		bool is_near;
	} rows[] = {
		{ "resources", "resources", false },
		{ "Resources", "resources", true },
		{ "resource", "resources", true },
		{ "resoruces", "resources", true },
		{ "init_containers", "initContainers", true },
		{ "resizePolicy", "restartPolicy", false },
		{ "hostname", "nodeName", false },
		{ "names", "name", false },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		assert_int_equal(cw_is_near_miss(rows[i].typed, rows[i].meant), rows[i].is_near);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_values_know_their_lines),
		cmocka_unit_test(test_syntax_errors),
		cmocka_unit_test(test_limits),
		cmocka_unit_test(test_copies_of_a_key_count_by_their_size),
		cmocka_unit_test(test_near_misses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
