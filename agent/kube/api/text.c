#include "kube/api/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

/* Anyone may put a NUL in a pod. Jansson would reject it, and the whole list with it. */
static void replace_escaped_nuls(char *json, size_t length)
{
	static const char nul[6] = "\\u0000", replacement[6] = "\\ufffd";

	for (size_t i = 0; i + sizeof(nul) <= length; i += json[i] == '\\' ? 2 : 1)
		if (json[i] == '\\' && memcmp(json + i, nul, sizeof(nul)) == 0)
			memcpy(json + i, replacement, sizeof(replacement));
}

static const char *pull_up(struct evbuffer *buffer, size_t length)
{
	char *json = (char *)evbuffer_pullup(buffer, length);

	if (json)
		replace_escaped_nuls(json, length);
	return json;
}

json_t *cw_api_parse(struct evbuffer *buffer, size_t length)
{
	const char *json = pull_up(buffer, length);
	json_t *value = json ? json_loadb(json, length, 0, NULL) : NULL;

	(void)evbuffer_drain(buffer, length);
	return value;
}

struct cursor {
	const char *at, *end;
};

static bool take_mark(struct cursor *cursor, char mark)
{
	while (cursor->at < cursor->end && isspace((unsigned char)*cursor->at))
		cursor->at++;
	if (cursor->at == cursor->end || *cursor->at != mark)
		return false;
	cursor->at++;
	return true;
}

static json_t *take_value(struct cursor *cursor)
{
	json_error_t stop;
	json_t *value = json_loadb(cursor->at, cursor->end - cursor->at,
				   JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &stop);

	if (value)
		cursor->at += stop.position;
	return value;
}

/* The opening bracket has been taken. */
static json_t *take_items(struct cursor *cursor, cw_api_trimmer *trim)
{
	json_auto_t *items = json_array();

	if (take_mark(cursor, ']'))
		return CW_TAKE_PTR(items);
	do {
		json_auto_t *item = take_value(cursor);

		if (!item ||
		    json_array_append_new(items, trim ? trim(item) : json_incref(item)) < 0)
			return NULL;
	} while (take_mark(cursor, ','));
	return take_mark(cursor, ']') ? CW_TAKE_PTR(items) : NULL;
}

static json_t *take_list(struct cursor *cursor, cw_api_trimmer *trim)
{
	json_auto_t *list = json_object();

	if (!take_mark(cursor, '{'))
		return NULL;
	do {
		json_auto_t *key = take_value(cursor);
		const char *name = json_string_value(key);
		bool is_items;

		if (!name || !take_mark(cursor, ':'))
			return NULL;
		is_items = strcmp(name, "items") == 0 && take_mark(cursor, '[');
		if (json_object_set_new(list, name,
					is_items ? take_items(cursor, trim) : take_value(cursor)) <
		    0)
			return NULL;
	} while (take_mark(cursor, ','));
	return take_mark(cursor, '}') ? CW_TAKE_PTR(list) : NULL;
}

json_t *cw_api_parse_list(struct evbuffer *buffer, cw_api_trimmer *trim)
{
	size_t length = evbuffer_get_length(buffer);
	const char *json = pull_up(buffer, length);
	json_t *list = json ? take_list(&(struct cursor){ json, json + length }, trim) : NULL;

	(void)evbuffer_drain(buffer, length);
	return list;
}

char *cw_api_format(const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return length < 0 ? NULL : text;
}

bool cw_api_is_name(const char *text)
{
	size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-.");

	return length > 0 && length < CW_NAME_SIZE && !text[length];
}
