/* A stream of JSON values, read by jansson. */
#include "base/document_syntax.h"

#include <string.h>
#include <yaml.h>

#define WHITE_SPACE " \t\r\n"

/* A new string for a number or a boolean; NULL for anything else. */
static json_t *as_text(const json_t *value)
{
	if (json_is_integer(value))
		return json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
	/* Fifteen digits give back the decimal that was typed. */
	if (json_is_real(value))
		return json_sprintf("%.15g", json_real_value(value));
	if (json_is_boolean(value))
		return json_string(json_is_true(value) ? "true" : "false");
	return NULL;
}

/* Returns false if `parent` is nested too deep. */
static bool turn_scalars_into_text(json_t *parent, int depth)
{
	json_t *child, *text;
	const char *key;
	size_t index;

	json_array_foreach(parent, index, child) {
		text = as_text(child);
		if (text)
			(void)json_array_set_new(parent, index, text);
		else if (!turn_scalars_into_text(child, depth + 1))
			return false;
	}
	json_object_foreach(parent, key, child) {
		text = as_text(child);
		if (text)
			(void)json_object_iter_set_new(parent, json_object_key_to_iter(key), text);
		else if (!turn_scalars_into_text(child, depth + 1))
			return false;
	}
	return depth <= CW_DOCUMENT_MAX_DEPTH;
}

/* Jansson has no limit on values, so estimate their number from the punctuation before each. */
static bool has_too_many_values(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == ',' || *text == '[' || *text == '{';
	return count > CW_DOCUMENT_MAX_VALUES;
}

static int fail_too_deep(struct cw_syntax_error *error)
{
	return cw_fail(&error->cause, -EINVAL, "nested more than %d levels deep",
		       CW_DOCUMENT_MAX_DEPTH);
}

int cw_document_load_json(struct cw_document *document, struct cw_syntax_error *error)
{
	const size_t flags = JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL;
	size_t offset = strspn(document->text, WHITE_SPACE);

	if (has_too_many_values(document->text))
		return -E2BIG;
	while (offset < document->size) {
		json_error_t result;
		json_t *root = json_loadb(document->text + offset, document->size - offset, flags,
					  &result);

		if (!root) {
			error->line = cw_document_line_at(document, offset + result.position);
			if (json_error_code(&result) == json_error_stack_overflow)
				return fail_too_deep(error);
			return cw_fail(&error->cause, -EINVAL, "not valid JSON: %s", result.text);
		}
		if (json_array_append_new(document->roots, root) < 0 ||
		    cw_document_mark(document, root, offset) < 0)
			return -ENOMEM;
		if (!turn_scalars_into_text(root, 1)) {
			error->line = cw_document_line_at(document, offset);
			return fail_too_deep(error);
		}
		offset += result.position;
		offset += strspn(document->text + offset, WHITE_SPACE);
	}
	return 0;
}

/* Counts the keys and values that come before `wanted`. Returns whether it is in `tree`. */
static bool count_nodes_before(json_t *tree, const json_t *wanted, size_t *count)
{
	const char *key;
	json_t *child;
	size_t index;

	if (tree == wanted)
		return true;
	(*count)++;
	json_array_foreach(tree, index, child)
		if (count_nodes_before(child, wanted, count))
			return true;
	json_object_foreach(tree, key, child) {
		(*count)++;
		if (count_nodes_before(child, wanted, count))
			return true;
	}
	return false;
}

/*
 * Jansson keeps no positions, but libyaml can read nearly all JSON and does. Where it cannot, the
 * answer is 0, which points at the start of the top-level value.
 */
static size_t lines_before_node(const char *text, size_t ordinal)
{
	yaml_parser_t parser;
	yaml_event_t event;
	size_t lines = 0;

	if (!yaml_parser_initialize(&parser))
		return 0;
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
	for (bool done = false; !done && yaml_parser_parse(&parser, &event);) {
		bool is_node = event.type == YAML_SCALAR_EVENT ||
			       event.type == YAML_SEQUENCE_START_EVENT ||
			       event.type == YAML_MAPPING_START_EVENT;

		done = event.type == YAML_STREAM_END_EVENT;
		if (is_node && ordinal-- == 0) {
			lines = event.start_mark.line;
			done = true;
		}
		yaml_event_delete(&event);
	}
	yaml_parser_delete(&parser);
	return lines;
}

size_t cw_document_json_line(const struct cw_document *document, const json_t *value)
{
	for (size_t i = 0; i < document->mark_count; i++) {
		size_t offset = document->marks[i].position, ordinal = 0;

		if (count_nodes_before(json_array_get(document->roots, i), value, &ordinal))
			return cw_document_line_at(document, offset) +
			       lines_before_node(document->text + offset, ordinal);
	}
	return 1;
}
