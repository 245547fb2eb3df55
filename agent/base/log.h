/* One line for each message, on standard error, as text or JSON. Control characters are escaped. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

enum cw_log_level {
	CW_LOG_DEBUG,
	CW_LOG_INFO,
	CW_LOG_WARNING,
	CW_LOG_ERROR,
};

/* Messages below this level are not written. Set it before other threads start. */
extern enum cw_log_level cw_log_threshold;

void cw_log_write(enum cw_log_level level, const char *format, ...) CW_PRINTF(2, 3);

/* A line that is not wanted costs one comparison: its arguments are not evaluated. */
#define cw_log(level, ...)                                                                         \
	((level) >= cw_log_threshold ? cw_log_write(level, __VA_ARGS__) : (void)0)

#define cw_log_debug(...) cw_log(CW_LOG_DEBUG, __VA_ARGS__)
#define cw_log_info(...) cw_log(CW_LOG_INFO, __VA_ARGS__)
#define cw_log_warning(...) cw_log(CW_LOG_WARNING, __VA_ARGS__)
#define cw_log_error(...) cw_log_write(CW_LOG_ERROR, __VA_ARGS__)

/*
 * Logs at the level info: `text` in the text format, or `fields` in the JSON format. The fields may
 * override the time and the message. Not for the real-time thread.
 */
void cw_log_record(const json_t *fields, const char *text);

/* Call these two before there are other threads. */
void cw_log_use_json(bool wanted);
/* If standard error is the journal, lines will start with their priority, as in sd-daemon(3). */
void cw_log_detect_journal(void);

/*
 * Sends the calling thread's lines to `fd` instead. If that is a non-blocking pipe, lines are
 * dropped when the reader stalls, and the thread never waits.
 */
void cw_log_divert(int fd);

/* Writes whole lines that another thread has diverted. */
void cw_log_relay(const char *lines, size_t size);

/* If the log's reader stalls, the calling thread waits briefly once, and then drops its lines. */
void cw_log_limit_waiting(void);

/* How many lines could not be written. */
uint64_t cw_log_lost(void);
