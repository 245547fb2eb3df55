/* Scope-bound ownership, so that a function can be checked for leaks by reading it alone. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CW_ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CW_PRINTF(text, arguments) __attribute__((format(printf, text, arguments)))
#define CW_UNUSED __attribute__((unused))

/* A destructor takes the variable's address, accepts an empty object, and leaves it empty. */
#define CW_AUTO(destructor) __attribute__((cleanup(destructor)))
#define CW_AUTO_FREE CW_AUTO(cw_free)
#define CW_AUTO_CLOSE CW_AUTO(cw_close)
#define CW_AUTO_FCLOSE CW_AUTO(cw_fclose)
#define CW_AUTO_CLOSEDIR CW_AUTO(cw_closedir)

#define CW_TAKE(variable, empty)                                                                   \
	({                                                                                         \
		__typeof__(variable) taken = (variable);                                           \
		(variable) = (empty);                                                              \
		taken;                                                                             \
	})
#define CW_TAKE_PTR(pointer) CW_TAKE(pointer, NULL)
#define CW_TAKE_FD(fd) CW_TAKE(fd, -1)

static inline void cw_free(void *pointer)
{
	free(CW_TAKE_PTR(*(void **)pointer));
}

static inline void cw_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		(void)close(CW_TAKE_FD(*fd));
	errno = saved;
}

static inline void cw_fclose(FILE **stream)
{
	if (*stream)
		(void)fclose(CW_TAKE_PTR(*stream));
}

static inline void cw_closedir(DIR **dir)
{
	if (*dir)
		(void)closedir(CW_TAKE_PTR(*dir));
}
