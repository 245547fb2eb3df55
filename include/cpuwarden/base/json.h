/* Conveniences over jansson. */
#pragma once

#include <jansson.h>

#include "cpuwarden/base/cpuset.h"

/* The value at the end of a chain of object keys, or NULL: cw_json_at(spec, "linux", "cpu"). */
#define cw_json_at(root, ...) cw_json_walk(root, (const char *const[]){ __VA_ARGS__, NULL })
json_t *cw_json_walk(const json_t *root, const char *const *keys);

/* The same for a string. Anything else gives the empty one. */
#define cw_json_text(root, ...) (json_string_value(cw_json_at(root, __VA_ARGS__)) ?: "")

/* A CPU list as a string, and back. Reading returns 0 or -errno. */
json_t *cw_json_from_cpuset(const struct cw_cpuset *set);
int cw_json_to_cpuset(const json_t *value, struct cw_cpuset *set);
