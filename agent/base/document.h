/*
 * A user's YAML or JSON file as one kind of tree, whose values can say which line they came from.
 * Every scalar is text, so `cpu: 2` and `cpu: "2"` read alike.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

/* Each limit also applies to the document with its YAML aliases expanded. */
#define CW_DOCUMENT_MAX_MIB 256
#define CW_DOCUMENT_MAX_DEPTH 200
#define CW_DOCUMENT_MAX_VALUES 10000000

struct cw_document;

/* A place in a document, which it borrows. The value may be absent, so look-ups can be chained. */
struct cw_field {
	const struct cw_document *document;
	const char *name;
	json_t *value;         /* NULL if absent or null */
	const json_t *nearest; /* for messages: the value, or its nearest ancestor if absent */
};

/*
 * Only cw_document_read_argument(), which is for a path from the command line, accepts a pipe or
 * "-" for standard input.
 */
int cw_document_read(const char *path, struct cw_document **document, struct cw_error *error);
int cw_document_read_argument(const char *path, struct cw_document **document,
			      struct cw_error *error);
/* `name` stands for the file in messages. */
int cw_document_parse(const char *name, const char *bytes, size_t size,
		      struct cw_document **document, struct cw_error *error);
/* Parses a document that is embedded as a string in another document. */
int cw_document_parse_field(struct cw_field field, struct cw_document **document,
			    struct cw_error *error);
void cw_document_free(struct cw_document **document);

/* A list of the file's top-level values, without the empty ones. */
struct cw_field cw_document_roots(const struct cw_document *document);

struct cw_field cw_field_member(struct cw_field map, const char *key);
/* Follows keys that are joined by dots, as in "spec.template". */
struct cw_field cw_field_path(struct cw_field map, const char *path);
struct cw_field cw_field_item(struct cw_field list, size_t index);

#define cw_field_foreach_key(key, map)                                                             \
	for (const char *(key) = json_object_iter_key(json_object_iter((map).value)); (key);       \
	     (key) = json_object_iter_key(                                                         \
		     json_object_iter_next((map).value, json_object_key_to_iter(key))))

/* `type` is JSON_OBJECT, JSON_ARRAY or JSON_STRING. An absent field passes. */
int cw_field_expect(struct cw_field field, json_type type, struct cw_error *error);

/* NULL unless the field is a scalar that is not empty. */
const char *cw_field_text(struct cw_field field);
bool cw_field_is(struct cw_field field, const char *text);

/* Whether `typed` looks like a typo for `meant`: other case or punctuation, or a letter or two. */
bool cw_is_near_miss(const char *typed, const char *meant);

/* Fails if a key of `map` is a near miss of one in `keys`, which ends with NULL. */
int cw_field_check_spelling(struct cw_field map, const char *const *keys, struct cw_error *error);

/* Sets the message to "FILE:LINE: " and the text. Slow: it searches the document. */
void cw_field_describe(struct cw_field field, struct cw_error *error, const char *format, ...)
	CW_PRINTF(3, 4);

#define cw_field_fail(field, error, ...) (cw_field_describe(field, error, __VA_ARGS__), -EINVAL)
