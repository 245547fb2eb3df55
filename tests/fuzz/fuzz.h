/* What the fuzz targets share. Each defines fuzz_one(), and checks properties with REQUIRE(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

/* `input` has a terminator after its `size` bytes, and may hold others. It may be changed. */
void fuzz_one(char *input, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Requires that a failure has a message, if `error` was empty before. Returns whether r < 0. */
bool fuzz_refused(int r, const struct cw_error *error);

/* Whether a terminal would show `text` as it is. */
bool fuzz_is_printable(const char *text);

/* A folder that lasts as long as the process. */
const char *fuzz_folder(void);

/* Writes a file there, with the folders on the way. The path lasts until the next call. */
const char *fuzz_write(const char *name, const char *bytes, size_t size);
