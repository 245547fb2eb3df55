#include "fuzz.h"

#include "base/document.h"
#include "base/text.h"

/* Past this, aliases have made the tree too large to print in each run. */
#define MAX_PRINTED_VALUES 4096

/* Returns how many values there are. */
static size_t check_tree(struct cw_field field, int depth)
{
	size_t count = 1;

	if (!field.value)
		return count;
	REQUIRE(depth <= CW_DOCUMENT_MAX_DEPTH);
	REQUIRE(json_is_string(field.value) || json_is_array(field.value) ||
		json_is_object(field.value));
	REQUIRE(cw_text_is_utf8(json_string_value(field.value) ?: ""));
	for (size_t i = 0; count < MAX_PRINTED_VALUES && i < json_array_size(field.value); i++)
		count += check_tree(cw_field_item(field, i), depth + 1);
	cw_field_foreach_key(key, field)
		if (count < MAX_PRINTED_VALUES)
			count += check_tree(cw_field_member(field, key), depth + 1);
	return count;
}

static void check_place(const struct cw_error *error, size_t size)
{
	const char *number = cw_text_after(error->message, "f:");
	size_t line;
	char *end;

	REQUIRE(number);
	line = strtoul(number, &end, 10);
	REQUIRE(*end == ':' && line >= 1 && line <= size + 2);
}

static void check_round_trip(const json_t *root)
{
	CW_AUTO(cw_document_free) struct cw_document *document = NULL;
	CW_AUTO_FREE char *text = json_dumps(root, JSON_COMPACT);
	struct cw_error error;

	REQUIRE(text);
	REQUIRE(cw_document_parse("f", text, strlen(text), &document, &error) == 0);
	REQUIRE(json_equal(root, cw_field_item(cw_document_roots(document), 0).value));
}

void fuzz_one(char *input, size_t size)
{
	CW_AUTO(cw_document_free) struct cw_document *document = NULL;
	struct cw_error error = { "" };
	struct cw_field roots, last;
	size_t count;

	if (fuzz_refused(cw_document_parse("f", input, size, &document, &error), &error)) {
		REQUIRE(!document);
		check_place(&error, size);
		return;
	}
	roots = cw_document_roots(document);
	count = check_tree(roots, 0);
	last = cw_field_item(roots, json_array_size(roots.value) - 1);
	cw_field_describe(cw_field_path(last, "spec.containers"), &error, "here");
	check_place(&error, size);
	if (count < MAX_PRINTED_VALUES && last.value && !json_is_string(last.value))
		check_round_trip(last.value);
}
