#include "base/log.h"

#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

/* A write of up to PIPE_BUF bytes to a pipe is atomic. */
#define LINE_SIZE (PIPE_BUF - (sizeof(SD_INFO) - 1))
/* JSON escapes can make a printable text three times as long. */
#define JSON_MESSAGE_SIZE (LINE_SIZE / 3 - 64)

#define PATIENCE_MS 100

static const struct {
	const char *name;
	const char *label;
	const char *priority;
} levels[] = {
	[CW_LOG_DEBUG] = { "debug", "debug: ", SD_DEBUG },
	[CW_LOG_INFO] = { "info", "", SD_INFO },
	[CW_LOG_WARNING] = { "warning", "warning: ", SD_WARNING },
	[CW_LOG_ERROR] = { "error", "error: ", SD_ERR },
};

enum cw_log_level cw_log_threshold = CW_LOG_INFO;

static _Thread_local int log_fd = STDERR_FILENO;
static _Thread_local bool is_impatient, is_stalled;
static _Atomic uint64_t lost_lines;
static bool as_json, to_journal;

/* Standard error is shared with other processes, so it is not ours to make non-blocking. */
static void write_or_drop(const char *priority, const char *line, size_t length)
{
	const struct iovec parts[] = {
		{ (char *)priority, strlen(priority) },
		{ (char *)line, length },
		{ "\n", 1 },
	};
	struct pollfd room = { .fd = log_fd, .events = POLLOUT };

	if (is_impatient)
		is_stalled = TEMP_FAILURE_RETRY(poll(&room, 1, is_stalled ? 0 : PATIENCE_MS)) == 0;
	if (is_stalled || writev(log_fd, parts, CW_ARRAY_SIZE(parts)) < 0)
		lost_lines++;
}

/* sd_journal_send() is not used, because it blocks for as long as journald is stalled. */
static void write_line(enum cw_log_level level, const char *line)
{
	write_or_drop(to_journal ? levels[level].priority : "", line, strlen(line));
}

static void write_text(enum cw_log_level level, const char *message)
{
	char line[LINE_SIZE];
	size_t length = (size_t)snprintf(line, sizeof(line), "cpuwarden: %s", levels[level].label);

	(void)cw_text_escape(line + length, sizeof(line) - length, message);
	write_line(level, line);
}

static void write_json(enum cw_log_level level, const char *message, const json_t *fields)
{
	char printable[JSON_MESSAGE_SIZE];
	json_auto_t *record =
		json_pack("{so ss ss}", "time", cw_json_from_time(cw_clock_read(CLOCK_REALTIME)),
			  "level", levels[level].name, "message",
			  cw_text_escape(printable, sizeof(printable), message));
	CW_AUTO_FREE char *line = NULL;

	if (fields)
		(void)json_object_update(record, (json_t *)fields);
	line = json_dumps(record, CW_JSON_LINE);
	if (line)
		write_line(level, line);
	else
		lost_lines++;
}

void cw_log_write(enum cw_log_level level, const char *format, ...)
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
	if (CW_LOG_INFO < cw_log_threshold)
		return;
	if (as_json)
		write_json(CW_LOG_INFO, "", fields);
	else
		write_text(CW_LOG_INFO, text);
}

void cw_log_use_json(bool wanted)
{
	as_json = wanted;
}

/* A child inherits JOURNAL_STREAM even if its stderr is redirected, so compare the inode too. */
void cw_log_detect_journal(void)
{
	const char *journal = getenv("JOURNAL_STREAM");
	struct stat status;
	char own[64];

	to_journal = false;
	if (!journal || fstat(STDERR_FILENO, &status) < 0)
		return;
	snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	to_journal = strcmp(own, journal) == 0;
}

void cw_log_divert(int fd)
{
	log_fd = fd;
}

void cw_log_relay(const char *lines, size_t size)
{
	const char *end = lines + size, *newline;

	for (; (newline = memchr(lines, '\n', (size_t)(end - lines))); lines = newline + 1)
		write_or_drop("", lines, (size_t)(newline - lines));
}

void cw_log_limit_waiting(void)
{
	is_impatient = true;
}

uint64_t cw_log_lost(void)
{
	return lost_lines;
}
