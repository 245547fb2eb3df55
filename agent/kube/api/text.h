/* The text that goes to and comes from the API server. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/events.h"

/* Takes `length` bytes off `buffer` and parses them. NULL if they are not JSON. */
json_t *cw_api_parse(struct evbuffer *buffer, size_t length);

/* Returns a new object with what is worth keeping of `item`, or NULL for want of memory. */
typedef json_t *cw_api_trimmer(const json_t *item);

/*
 * Takes a whole list off `buffer`. Each item is trimmed before the next is parsed, because a parsed
 * list takes over ten times the memory of its text. `trim` may be NULL.
 */
json_t *cw_api_parse_list(struct evbuffer *buffer, cw_api_trimmer *trim);

/* A new string, or NULL for want of memory. */
char *cw_api_format(const char *format, ...) CW_PRINTF(1, 2);

/* True for what could name a node, a namespace or a pod; that is safe in a URL as it is. */
bool cw_api_is_name(const char *text);
