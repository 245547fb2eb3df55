/*
 * Functions return 0 or -errno. Those whose failure a person must understand also fill in a struct
 * cw_error: one line that names the operation, the file, the cause and, where there is one, the
 * remedy. The caller that decides what happens next logs the message, once. Code that has no caller
 * to tell, such as a timer or a connection that retries, logs its own errors.
 */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"

struct cw_error {
	char message[768];
};

/* A mistake in the agent's flags or files, which no retry fixes. No system call returns EDOM. */
#define CW_EUSAGE EDOM

/* A FIFO, a device or a socket was found in place of a regular file. */
#define CW_ENOTREGULAR EMEDIUMTYPE

/*
 * The arguments may point into the message, so a caller can add context to it. If the message names
 * a shortage of descriptors or memory, the advice after its ';' is replaced by advice for that
 * shortage.
 */
void cw_error_format(struct cw_error *error, const char *format, ...) CW_PRINTF(2, 3);

/* Sets the message and yields `code`, a negative errno: return cw_fail(error, -EINVAL, ...). */
#define cw_fail(error, code, ...)                                                                  \
	({                                                                                         \
		int failure = (code);                                                              \
		cw_error_format(error, __VA_ARGS__);                                               \
		failure;                                                                           \
	})

#define cw_fail_oom(error) cw_fail(error, -ENOMEM, "out of memory")

/* Whether the failure means only that descriptors or memory have run out. */
static inline bool cw_is_shortage(int code)
{
	return code == -EMFILE || code == -ENFILE || code == -ENOMEM;
}

/* -errno after a failed call; never zero, whatever that call did to errno. */
static inline int cw_errno(void)
{
	int code = -errno;

	return code < 0 ? code : -EIO;
}
