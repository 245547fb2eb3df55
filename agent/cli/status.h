/* The agent's status, as a table. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void cw_status_print(FILE *out, const json_t *status);
