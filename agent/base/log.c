#include "base/log.h"

#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

/* Up to PIPE_BUF a write is whole or not at all. JSON can make a printable text thrice as long. */
#define JSON_MESSAGE_SIZE (PIPE_BUF / 3 - 64)

#define PATIENCE_MS 100

static _Thread_local int log_fd = STDERR_FILENO;
static _Thread_local bool is_impatient, is_stalled;
static _Atomic uint64_t lost_lines;
static bool as_json;

/* Standard error is shared with other processes, so it is not ours to make non-blocking. */
static void write_or_drop(const char *line, size_t size)
{
	struct pollfd room = { .fd = log_fd, .events = POLLOUT };

	if (is_impatient)
		is_stalled = TEMP_FAILURE_RETRY(poll(&room, 1, is_stalled ? 0 : PATIENCE_MS)) == 0;
	if (is_stalled || write(log_fd, line, size) < 0)
		lost_lines++;
}

/* The newline takes the terminator's place. */
static void write_line(char *line)
{
	size_t length = strlen(line);

	line[length] = '\n';
	write_or_drop(line, length + 1);
}

static void write_text(const char *level, const char *message)
{
	bool is_plain = strcmp(level, "info") == 0;
	char line[PIPE_BUF];
	size_t length = (size_t)snprintf(line, sizeof(line), "cpuwarden: %s%s",
					 is_plain ? "" : level, is_plain ? "" : ": ");

	(void)cw_text_escape(line + length, sizeof(line) - length, message);
	write_line(line);
}

static void write_json(const char *level, const char *message, const json_t *fields)
{
	char printable[JSON_MESSAGE_SIZE];
	json_auto_t *record = json_pack(
		"{so ss ss}", "time", cw_json_from_time(cw_clock_read(CLOCK_REALTIME)), "level",
		level, "message", cw_text_escape(printable, sizeof(printable), message));
	CW_AUTO_FREE char *line = NULL;

	if (fields)
		(void)json_object_update(record, (json_t *)fields);
	line = json_dumps(record, CW_JSON_LINE);
	if (line)
		write_line(line);
	else
		lost_lines++;
}

void cw_log(const char *level, const char *format, ...)
{
	char message[PIPE_BUF];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	if (as_json)
		write_json(level, message, NULL);
	else
		write_text(level, message);
}

void cw_log_record(const json_t *fields, const char *text)
{
	if (as_json)
		write_json("info", "", fields);
	else
		write_text("info", text);
}

void cw_log_use_json(bool wanted)
{
	as_json = wanted;
}

void cw_log_divert(int fd)
{
	log_fd = fd;
}

void cw_log_relay(const char *lines, size_t size)
{
	const char *end = lines + size, *newline;

	for (; (newline = memchr(lines, '\n', (size_t)(end - lines))); lines = newline + 1)
		write_or_drop(lines, (size_t)(newline - lines) + 1);
}

void cw_log_limit_waiting(void)
{
	is_impatient = true;
}

uint64_t cw_log_lost(void)
{
	return lost_lines;
}
