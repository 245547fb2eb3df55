#include "base/json.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

json_t *cw_json_walk(const json_t *root, const char *const *keys)
{
	json_t *value = json_object_get(root, *keys);

	while (*++keys)
		value = json_object_get(value, *keys);
	return value;
}

json_t *cw_json_from_cpuset(const struct cw_cpuset *set)
{
	return json_string(CW_CPULIST(set));
}

int cw_json_to_cpuset(const json_t *value, struct cw_cpuset *set)
{
	return json_is_string(value) ? cw_cpuset_parse(json_string_value(value), set) : -EINVAL;
}

json_t *cw_json_from_text(const char *text)
{
	size_t size = 4 * strlen(text) + 1;
	CW_AUTO_FREE char *escaped = NULL;

	if (cw_text_is_utf8(text))
		return json_string(text);
	escaped = malloc(size);
	return escaped ? json_string(cw_text_escape(escaped, size, text)) : NULL;
}

json_t *cw_json_from_time(uint64_t ns)
{
	char text[32] = "";
	struct tm fields;

	if (gmtime_r(&(time_t){ (time_t)(ns / CW_SECOND) }, &fields))
		(void)strftime(text, sizeof(text), "%FT%T", &fields);
	return json_sprintf("%s.%06uZ", text, (unsigned int)(ns % CW_SECOND / CW_MICROSECOND));
}

json_t *cw_json_from_duration(uint64_t ns)
{
	return json_real((double)ns / CW_SECOND);
}

int cw_json_parse(const char *text, size_t size, size_t flags, json_t **value, json_error_t *syntax)
{
	/* jansson reports a failed allocation as some fault of the text, or as none. */
	errno = 0;
	*value = json_loadb(text, size, flags, syntax);
	if (*value)
		return 0;
	return errno == ENOMEM ? -ENOMEM : -EBADMSG;
}
