#include "cli/table.h"

#include <sys/param.h>

#include "base/json.h"

const struct cw_table cw_findings_table = {
	.columns = { { .key = "result", .width = 7 }, { .key = "name" }, { .key = "message" } },
	.note = "cure",
};

void cw_table_widen(struct cw_table *table, int column, const char *text)
{
	struct cw_column *it = &table->columns[column];
	int width = cw_pen_measure(table->pen, text);

	it->width = MAX(it->width, MIN(width, it->max_width ?: width));
}

int cw_table_end(const struct cw_table *table, int column)
{
	int end = table->indent + column * CW_TABLE_GAP;

	for (int i = 0; i <= column; i++)
		end += table->columns[i].width;
	return end;
}

void cw_table_put(const struct cw_table *table, int column, const char *style, const char *text)
{
	const struct cw_column *it = &table->columns[column];
	int end = cw_table_end(table, column);
	struct cw_pen *pen = table->pen;

	if (it->kind == CW_COLUMN_NUMBER)
		cw_pen_move(pen, MAX(end - cw_pen_measure(pen, text), pen->column + 1));
	else
		cw_pen_move(pen, MAX(end - it->width, column ? pen->column + CW_TABLE_GAP : 0));
	if (it->kind == CW_COLUMN_NAME)
		cw_pen_fit(pen, style, text, it->width);
	else
		cw_pen_cut(pen, style, text, it->kind == CW_COLUMN_LIST ? it->width : pen->width);
}

void cw_table_put_titles(const struct cw_table *table)
{
	for (int i = 0; i < CW_TABLE_MAX_COLUMNS; i++)
		if (table->columns[i].title)
			cw_table_put(table, i, CW_STYLE_TITLE, table->columns[i].title);
	if (table->pen->column)
		cw_pen_end_line(table->pen);
}

static const char *cell_of(const struct cw_column *column, const json_t *item)
{
	const json_t *value = cw_json_at(item, column->key);

	return column->format ? column->format(value) : json_string_value(value) ?: "";
}

void cw_table_print(FILE *out, struct cw_table table, const json_t *items)
{
	struct cw_pen pen = cw_pen_unbounded(out, false);
	struct cw_column *columns = table.columns;
	const json_t *item;
	size_t row;
	int i;

	table.pen = &pen;
	for (i = 0; columns[i].key; i++) {
		json_array_foreach(items, row, item)
			cw_table_widen(&table, i, cell_of(&columns[i], item));
		if (!columns[i].width && !columns[i + 1].key)
			columns[i].title = NULL;
		cw_table_widen(&table, i, columns[i].title ?: "");
	}
	cw_table_put_titles(&table);
	json_array_foreach(items, row, item) {
		for (i = 0; columns[i].key; i++)
			cw_table_put(&table, i, CW_STYLE_PLAIN, cell_of(&columns[i], item));
		cw_pen_end_line(&pen);
		if (!table.note || !*cw_json_text(item, table.note))
			continue;
		cw_table_put(&table, i - 1, CW_STYLE_PLAIN, table.note);
		cw_pen_print(&pen, CW_STYLE_PLAIN, ": %s", cw_json_text(item, table.note));
		cw_pen_end_line(&pen);
	}
}
