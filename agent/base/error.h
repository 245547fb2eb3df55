/*
 * Functions return 0 or -errno and do not log. Those whose failure a person must understand also
 * fill in a struct cw_error: one line that names the cause and, where there is one, the cure.
 */
#pragma once

#include "base/cleanup.h"

struct cw_error {
	char message[768];
};

/* The arguments may point into the message, so a caller can add context to it. */
void cw_error_format(struct cw_error *error, const char *format, ...) CW_PRINTF(2, 3);

/* Sets the message and yields `code`, a negative errno: return cw_fail(error, -EINVAL, ...). */
#define cw_fail(error, code, ...)                                                                  \
	({                                                                                         \
		int failure = (code);                                                              \
		cw_error_format(error, __VA_ARGS__);                                               \
		failure;                                                                           \
	})

#define cw_fail_oom(error) cw_fail(error, -ENOMEM, "out of memory")

/* -errno after a failed call; never zero, whatever that call did to errno. */
static inline int cw_errno(void)
{
	int code = -errno;

	return code < 0 ? code : -EIO;
}
