#include "cpuwarden/base/log.h"

#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>

#include "cpuwarden/base/text.h"

static _Thread_local int log_fd = STDERR_FILENO;
static _Atomic uint64_t lost_lines;

void cw_log(const char *prefix, const char *format, ...)
{
	/* Up to PIPE_BUF a write is whole or not at all, so threads never mix their lines. */
	char message[PIPE_BUF], line[PIPE_BUF];
	va_list arguments;
	size_t length;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	length = (size_t)snprintf(line, sizeof(line), "cpuwarden: %s", prefix);
	length += strlen(cw_text_escape(line + length, sizeof(line) - length, message));
	line[length++] = '\n';
	if (write(log_fd, line, length) < 0)
		lost_lines++;
}

void cw_log_divert(int fd)
{
	log_fd = fd;
}

uint64_t cw_log_lost(void)
{
	return lost_lines;
}
