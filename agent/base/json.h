/* Conveniences over jansson. */
#pragma once

#include <jansson.h>

#include "base/cpuset.h"

/* One line of ASCII, so that no control character in a name can reach a terminal. */
#define CW_JSON_LINE (JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

/* The value at the end of a chain of object keys, or NULL: cw_json_at(spec, "linux", "cpu"). */
#define cw_json_at(root, ...) cw_json_walk(root, (const char *const[]){ __VA_ARGS__, NULL })
json_t *cw_json_walk(const json_t *root, const char *const *keys);

/* Like cw_json_at(), for a string. A missing value, or one of another type, gives "". */
#define cw_json_text(root, ...) (json_string_value(cw_json_at(root, __VA_ARGS__)) ?: "")

/* A CPU list as a string, and back. Reading returns 0 or -errno. */
json_t *cw_json_from_cpuset(const struct cw_cpuset *set);
int cw_json_to_cpuset(const json_t *value, struct cw_cpuset *set);

/* Any bytes as a string. If they are not UTF-8, they are escaped as for a terminal. */
json_t *cw_json_from_text(const char *text);

/* From CLOCK_REALTIME, as "2026-01-31T03:12:01.123456Z". */
json_t *cw_json_from_time(uint64_t ns);
/* In seconds. */
json_t *cw_json_from_duration(uint64_t ns);

/* As json_loadb(), but tells -ENOMEM from -EBADMSG. */
int cw_json_parse(const char *text, size_t size, size_t flags, json_t **value,
		  json_error_t *syntax);
