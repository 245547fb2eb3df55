/* Private to the document code: what document.c shares with the JSON and YAML readers. */
#pragma once

#include "base/document.h"

struct cw_document_mark {
	const json_t *value;
	size_t position;
};

struct cw_document {
	char *name;
	char *text; /* UTF-8, terminated, without a byte order mark */
	size_t size;
	json_t *roots;
	bool is_json;
	/* In YAML, the line of every value. In JSON, the offset of each top-level one. */
	struct cw_document_mark *marks;
	size_t mark_count, mark_room;
};

struct cw_syntax_error {
	size_t line;
	struct cw_error cause;
};

int cw_document_mark(struct cw_document *document, const json_t *value, size_t position);
size_t cw_document_line_at(const struct cw_document *document, size_t offset);

/* Each fills in `roots` and `marks` from `text`. `error` is set only when -EINVAL is returned. */
int cw_document_load_json(struct cw_document *document, struct cw_syntax_error *error);
int cw_document_load_yaml(struct cw_document *document, struct cw_syntax_error *error);

size_t cw_document_json_line(const struct cw_document *document, const json_t *value);
size_t cw_document_yaml_line(const struct cw_document *document, const json_t *value);
