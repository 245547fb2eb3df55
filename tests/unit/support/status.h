#pragma once

#include <jansson.h>

/* The status of a node whose one container has that name, or that has none. */
json_t *status_with(const char *name);
