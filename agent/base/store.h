/* A JSON object in a file that outlasts a reboot. Its key "version" says what format it has. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Returns -ENOENT if there is none, and -EPROTONOSUPPORT for another version. */
int cw_store_read(const char *directory, const char *name, int version, json_t **object,
		  struct cw_error *error);

/* Makes the directory too. A NULL `object` stands for a want of memory. */
int cw_store_write(const char *directory, const char *name, const json_t *object,
		   struct cw_error *error);

/* One that is missing is no failure. */
int cw_store_remove(const char *directory, const char *name, struct cw_error *error);

bool cw_store_exists(const char *directory, const char *name);
