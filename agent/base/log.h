/* One line for each message, on standard error, as text or JSON. Control characters are escaped. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

void cw_log(const char *level, const char *format, ...) CW_PRINTF(2, 3);

#define cw_log_info(...) cw_log("info", __VA_ARGS__)
#define cw_log_warning(...) cw_log("warning", __VA_ARGS__)
#define cw_log_error(...) cw_log("error", __VA_ARGS__)

/* Logs `text`, or as JSON `fields`, which may give the time and the message. Not for the loop. */
void cw_log_record(const json_t *fields, const char *text);

/* Call it before there are other threads. */
void cw_log_use_json(bool wanted);

/*
 * Sends the calling thread's lines to `fd` instead. With a non-blocking pipe, a stalled reader
 * costs lines and never time.
 */
void cw_log_divert(int fd);

/* Writes whole lines that another thread has diverted. */
void cw_log_relay(const char *lines, size_t size);

/* A reader that stalls costs the calling thread a moment, and after that only lines. */
void cw_log_limit_waiting(void);

/* How many lines could not be written. */
uint64_t cw_log_lost(void);
