/* A record on disk: a JSON object, whose key "version" says what format it has. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* The text to store, which the caller frees. NULL if `object` is NULL or memory has run out. */
char *cw_store_encode(const json_t *object);

/* Returns -EBADMSG for damage, and -EPROTONOSUPPORT for another version. */
int cw_store_decode(const char *text, size_t size, int version, json_t **object,
		    struct cw_error *error);

/*
 * Reads and decodes a file in an open directory; -ENOENT if it is missing. The message gives the
 * cause but not the file's name. Unless `text` is NULL, it gets the file's content, which the
 * caller frees.
 */
int cw_store_read_at(int dir_fd, const char *name, int version, json_t **object, char **text,
		     struct cw_error *error);

/* A crash leaves the old text or the new. A NULL `text`, from a failed encode, gives -ENOMEM. */
int cw_store_write_at(int dir_fd, const char *name, const char *text);

/* The functions below are for records that outlast a reboot. Their messages name the file. */

/* Returns what cw_store_read_at() does. */
int cw_store_read(const char *directory, const char *name, int version, json_t **object,
		  struct cw_error *error);

/* Creates the directory if needed. A NULL `object`, from a failed allocation, gives -ENOMEM. */
int cw_store_write(const char *directory, const char *name, const json_t *object,
		   struct cw_error *error);

/* A missing file is not an error. */
int cw_store_remove(const char *directory, const char *name, struct cw_error *error);

bool cw_store_exists(const char *directory, const char *name);
