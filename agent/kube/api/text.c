#include "kube/api/text.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"

/* Anyone may put a NUL in a pod. Jansson would reject it, and the whole list with it. */
static void replace_escaped_nuls(char *json, size_t length)
{
	static const char nul[6] = "\\u0000", replacement[6] = "\\ufffd";

	for (size_t i = 0; i + sizeof(nul) <= length; i += json[i] == '\\' ? 2 : 1)
		if (json[i] == '\\' && memcmp(json + i, nul, sizeof(nul)) == 0)
			memcpy(json + i, replacement, sizeof(replacement));
}

json_t *cw_api_parse(struct evbuffer *buffer, size_t length)
{
	char *json = (char *)evbuffer_pullup(buffer, length);
	json_t *value = NULL;

	if (json) {
		replace_escaped_nuls(json, length);
		value = json_loadb(json, length, 0, NULL);
	}
	(void)evbuffer_drain(buffer, length);
	return value;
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
