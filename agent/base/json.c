#include "cpuwarden/base/json.h"

#include <errno.h>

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
