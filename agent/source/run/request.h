/* Decodes the control socket's `run` and `resize`. */
#pragma once

#include <jansson.h>

#include "source/run/run.h"

/* `run` points into `request`. Its pid is left to the caller. */
int cw_control_read_run(const json_t *request, struct cw_run_request *run, struct cw_error *error);
