/* Finding values in a document, and saying what is wrong with one. */
#include "base/document_syntax.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

/* Longer than any key that we read. */
#define MAX_KEY 64

static struct cw_field child(struct cw_field parent, const char *name, json_t *value)
{
	if (json_is_null(value))
		value = NULL;
	return (struct cw_field){ parent.document, name, value, value ? value : parent.nearest };
}

struct cw_field cw_field_member(struct cw_field map, const char *key)
{
	return child(map, key, json_object_get(map.value, key));
}

struct cw_field cw_field_path(struct cw_field map, const char *path)
{
	for (const char *key = path; *key;) {
		size_t length = strcspn(key, ".");

		map = child(map, path, json_object_getn(map.value, key, length));
		key += length + (key[length] == '.');
	}
	return map;
}

struct cw_field cw_field_item(struct cw_field list, size_t index)
{
	return child(list, "this item", json_array_get(list.value, index));
}

static const char *type_name(json_type type)
{
	return type == JSON_OBJECT ? "a map" : type == JSON_ARRAY ? "a list" : "a single value";
}

int cw_field_expect(struct cw_field field, json_type type, struct cw_error *error)
{
	if (!field.value)
		return 0;
	if (json_typeof(field.value) != type)
		return cw_field_fail(field, error, "%s must be %s, not %s", field.name,
				     type_name(type), type_name(json_typeof(field.value)));
	if (type == JSON_STRING &&
	    strlen(json_string_value(field.value)) != json_string_length(field.value))
		return cw_field_fail(field, error, "%s has a NUL character in it", field.name);
	return 0;
}

const char *cw_field_text(struct cw_field field)
{
	const char *text = json_string_value(field.value);

	return text && *text ? text : NULL;
}

bool cw_field_is(struct cw_field field, const char *text)
{
	const char *found = cw_field_text(field);

	return found && strcmp(found, text) == 0;
}

static size_t fold(const char *word, char folded[MAX_KEY])
{
	size_t length = 0;

	for (; *word && length < MAX_KEY; word++)
		if (isalnum((unsigned char)*word))
			folded[length++] = (char)tolower((unsigned char)*word);
	return length;
}

bool cw_is_near_miss(const char *typed, const char *meant)
{
	char a[MAX_KEY], b[MAX_KEY];
	size_t a_end = fold(typed, a), b_end = fold(meant, b), start = 0;
	/* In a short word, changing two letters gives a different word rather than a typo. */
	size_t slack = b_end >= 8 ? 2 : 0;

	while (start < a_end && start < b_end && a[start] == b[start])
		start++;
	while (a_end > start && b_end > start && a[a_end - 1] == b[b_end - 1]) {
		a_end--;
		b_end--;
	}
	return a_end - start <= slack && b_end - start <= slack && strcmp(typed, meant) != 0;
}

int cw_field_check_spelling(struct cw_field map, const char *const *keys, struct cw_error *error)
{
	cw_field_foreach_key(key, map)
		for (const char *const *meant = keys; *meant; meant++)
			if (cw_is_near_miss(key, *meant))
				return cw_field_fail(cw_field_member(map, key), error,
						     "unknown key '%s'; did you mean '%s'?", key,
						     *meant);
	return 0;
}

void cw_field_describe(struct cw_field field, struct cw_error *error, const char *format, ...)
{
	const struct cw_document *document = field.document;
	struct cw_error cause;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause.message, sizeof(cause.message), format, arguments);
	va_end(arguments);
	cw_error_format(error, "%s:%zu: %s", document->name,
			document->is_json ? cw_document_json_line(document, field.nearest)
					  : cw_document_yaml_line(document, field.nearest),
			cause.message);
}

int cw_document_parse_field(struct cw_field field, struct cw_document **document,
			    struct cw_error *error)
{
	int r = cw_field_expect(field, JSON_STRING, error);
	struct cw_error place;

	if (r < 0)
		return r;
	cw_field_describe(field, &place, "%s", field.name);
	return cw_document_parse(place.message, json_string_value(field.value),
				 json_string_length(field.value), document, error);
}
