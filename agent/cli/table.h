/* Lines cells up in columns. Widen the columns for all rows first, and then put each row. */
#pragma once

#include <jansson.h>

#include "cli/pen.h"

#define CW_TABLE_GAP 2
#define CW_TABLE_MAX_COLUMNS 10

enum cw_column_kind {
	CW_COLUMN_TEXT,   /* a cell that is too wide pushes the next one aside */
	CW_COLUMN_LIST,   /* a cell that is too wide loses its end */
	CW_COLUMN_NAME,   /* a cell that is too wide loses its middle */
	CW_COLUMN_NUMBER, /* aligned to the right */
};

struct cw_column {
	const char *title;
	const char *key;                            /* these two are for cw_table_print() */
	const char *(*format)(const json_t *value); /* or NULL for a string as it is */
	enum cw_column_kind kind;
	int width;
	int max_width; /* or 0 */
};

struct cw_table {
	struct cw_pen *pen;
	int indent;
	struct cw_column columns[CW_TABLE_MAX_COLUMNS];
	const char *note; /* a key whose text, if there is any, goes beneath the last column */
};

/* For the list of struct cw_findings. */
extern const struct cw_table cw_findings_table;

void cw_table_widen(struct cw_table *table, int column, const char *text);

/* Where on the line a column ends. */
int cw_table_end(const struct cw_table *table, int column);

void cw_table_put(const struct cw_table *table, int column, const char *style, const char *text);

/* Writes the line of titles, if any column has one. */
void cw_table_put_titles(const struct cw_table *table);

/* A row for each object of a list. A last column that has nothing in it is left out. */
void cw_table_print(FILE *out, struct cw_table table, const json_t *items);
