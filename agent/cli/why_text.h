/* The answer of `why`, for people. */
#pragma once

#include <jansson.h>

void cw_why_print(const json_t *answer);
