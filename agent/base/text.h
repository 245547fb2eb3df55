/* String helpers, including the escaping that makes users' strings safe to print. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A Kubernetes name (253 bytes at most) or UID, with its terminator. */
#define CW_NAME_SIZE 254

/* Cgroups are named by their path from the root of the hierarchy, such as "/kubepods". */
#define CW_CGROUP_PATH_SIZE 1024

/* The byte order mark with which some editors begin a file. */
#define CW_UTF8_BOM "\uFEFF"

/* Copies as much as fits. Returns false if `source` had to be cut. */
bool cw_text_copy(char *target, size_t size, const char *source);

/*
 * Copies `source` for a terminal or a log: control characters and bytes that are not UTF-8 become
 * \xNN. What does not fit is cut between characters. Returns `target`.
 */
const char *cw_text_escape(char *target, size_t size, const char *source);

/* A name made safe to print, lasting to the end of the enclosing block. */
#define CW_PRINTABLE(name) cw_text_escape((char[4 *CW_NAME_SIZE]){ "" }, 4 * CW_NAME_SIZE, name)

/* Turns those escapes back. Any other \xNN, such as systemd's \x2d, stays. Returns `target`. */
const char *cw_text_unescape(char *target, size_t size, const char *source);

bool cw_text_is_utf8(const char *text);

/* What follows `prefix` in `text`, or NULL if it does not start so. */
const char *cw_text_after(const char *text, const char *prefix);

/* Whether `word` is in a list that commas or white space separate. */
bool cw_text_has_word(const char *list, const char *word);
