/* One line for each message, on standard error, with control characters escaped. */
#pragma once

#include <stdint.h>

#include "cpuwarden/base/cleanup.h"

void cw_log(const char *prefix, const char *format, ...) CW_PRINTF(2, 3);

#define cw_log_info(...) cw_log("", __VA_ARGS__)
#define cw_log_warning(...) cw_log("warning: ", __VA_ARGS__)
#define cw_log_error(...) cw_log("error: ", __VA_ARGS__)

/*
 * Sends the calling thread's lines to `fd` instead. With a non-blocking pipe, a stalled reader
 * costs lines and never time.
 */
void cw_log_divert(int fd);

/* How many lines could not be written. */
uint64_t cw_log_lost(void);
