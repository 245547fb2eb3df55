/* A record on disk: a JSON object, whose key "version" says what format it has. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* The text to store, which the caller frees. NULL if `object` is, or for want of memory. */
char *cw_store_encode(const json_t *object);

/* Returns -EBADMSG for damage, and -EPROTONOSUPPORT for another version. */
int cw_store_decode(const char *text, size_t size, int version, json_t **object,
		    struct cw_error *error);

/*
 * The same for a file in an open directory, and -ENOENT if there is none. The message gives only
 * the cause. Unless `text` is NULL, it gets the file's content, which the caller frees.
 */
int cw_store_read_at(int dir_fd, const char *name, int version, json_t **object, char **text,
		     struct cw_error *error);

/* A crash leaves the old text or the new. A NULL `text` stands for a want of memory. */
int cw_store_write_at(int dir_fd, const char *name, const char *text);

/* The rest are for records that outlast a reboot. Their messages name the file. */

/* Returns what cw_store_read_at() does. */
int cw_store_read(const char *directory, const char *name, int version, json_t **object,
		  struct cw_error *error);

/* Makes the directory too. A NULL `object` stands for a want of memory. */
int cw_store_write(const char *directory, const char *name, const json_t *object,
		   struct cw_error *error);

/* One that is missing is no failure. */
int cw_store_remove(const char *directory, const char *name, struct cw_error *error);

bool cw_store_exists(const char *directory, const char *name);
