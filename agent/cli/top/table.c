/* The exclusive containers, with what was taken from each. */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"
#include "cli/table.h"
#include "cli/top/parts.h"
#include "report/conditions.h"

#define LETTER_WIDTH 2
#define TOTAL_FROM_WIDTH 100 /* on a narrower screen the names need the room more */
#define NARROW_CPUS_WIDTH 11

enum {
	NAME,
	CPUS,
	LOAD,
	FIGURES,
	TOTAL = FIGURES + CW_TOP_COUNTERS,
	MEMORY
};

static const struct cw_table bare_table = {
	.indent = LETTER_WIDTH,
	.columns = {
		[NAME] = { "EXCLUSIVE", .kind = CW_COLUMN_NAME },
		[CPUS] = { "CPUS", .kind = CW_COLUMN_LIST },
		[LOAD] = { "LOAD", .kind = CW_COLUMN_NUMBER, 3 },
		[FIGURES + CW_TOP_BY_CONTAINERS] = { "PODS", .kind = CW_COLUMN_NUMBER, 4 },
		[FIGURES + CW_TOP_BY_HOST] = { "HOST", .kind = CW_COLUMN_NUMBER, 4 },
		[FIGURES + CW_TOP_BY_KERNEL] = { "KERNEL", .kind = CW_COLUMN_NUMBER, 5 },
		[FIGURES + CW_TOP_INTERRUPTS] = { "DEV/s", .kind = CW_COLUMN_NUMBER, 5 },
		[FIGURES + CW_TOP_INTERRUPT_TIME] = { "ms/s", .kind = CW_COLUMN_NUMBER, 4 },
		[TOTAL] = { "IN ALL, s", .kind = CW_COLUMN_NUMBER, 8 },
		[MEMORY] = { "MiB BY NODE", .kind = CW_COLUMN_LIST, .max_width = 27 },
	},
};

struct cw_top_text cw_top_name(const json_t *container)
{
	const struct cw_identity identity = cw_identity_from_json(container);
	struct cw_top_text name;

	(void)cw_text_copy(name.text, sizeof(name.text), CW_SHORT_NAME(&identity));
	return name;
}

/* Fits in five columns. Only an exact zero reads "0", unless the figure is `whole`. */
static struct cw_top_text format_figure(double value, bool whole)
{
	struct cw_top_text figure = { "-" };
	const char *prefix = " kMG";

	if (isnan(value))
		return figure;
	for (; value >= 9999.5 && prefix[1]; prefix++)
		value /= 1000;
	if (*prefix != ' ')
		snprintf(figure.text, sizeof(figure.text), "%.0f%c", value, *prefix);
	else if (whole || value == 0 || value >= 99.95)
		snprintf(figure.text, sizeof(figure.text), "%.0f", value);
	else if (value < 0.05)
		cw_text_copy(figure.text, sizeof(figure.text), "<0.1");
	else
		snprintf(figure.text, sizeof(figure.text), "%.1f", value);
	return figure;
}

static json_int_t missing_cpus(const struct cw_top_row *row)
{
	return json_integer_value(cw_json_at(row->container, "missing_cpus"));
}

static bool is_misplaced(const struct cw_top_row *row)
{
	return missing_cpus(row) ||
	       cw_condition_fault(cw_json_at(row->container, "conditions"), "Placed");
}

static struct cw_top_text format_cpus(const struct cw_top_row *row)
{
	struct cw_top_text cpus;
	int used = 0;

	if (missing_cpus(row))
		used = snprintf(cpus.text, sizeof(cpus.text), "%lld short: ", missing_cpus(row));
	else if (is_misplaced(row))
		used = snprintf(cpus.text, sizeof(cpus.text), "not placed: ");
	cw_text_copy(cpus.text + used, sizeof(cpus.text) - used, CW_CPULIST(&row->cpus));
	return cpus;
}

/* As "0:3 1:97". */
static struct cw_top_text format_memory(const struct cw_top_row *row)
{
	struct cw_top_text memory = { "" };
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(row->container, "memory"), i, each) {
		size_t used = strlen(memory.text);

		snprintf(memory.text + used, sizeof(memory.text) - used, "%s%lld:%.0f",
			 i ? " " : "", json_integer_value(cw_json_at(each, "node")),
			 json_number_value(cw_json_at(each, "bytes")) / (1 << 20));
	}
	return memory;
}

/* Returns whether any row has something for the memory column. */
static bool plan_memory(struct cw_table *table, const struct cw_top_frame *frame)
{
	for (size_t i = 0; i < frame->row_count; i++)
		cw_table_widen(table, MEMORY, format_memory(&frame->rows[i]).text);
	if (!table->columns[MEMORY].width)
		return false;
	cw_table_widen(table, MEMORY, table->columns[MEMORY].title);
	return true;
}

static bool has_pods(const struct cw_top_frame *frame)
{
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(frame->sample->status, "containers"), i, each)
		if (strcmp(cw_json_text(each, "namespace"), CW_HOST_NAMESPACE) != 0)
			return true;
	return false;
}

/* Widths come from all the rows, so that scrolling does not move the columns. */
static struct cw_table plan_table(struct cw_pen *pen, const struct cw_top_frame *frame)
{
	struct cw_table table = bare_table;
	struct cw_column *name = &table.columns[NAME], *cpus = &table.columns[CPUS];
	bool has_total = pen->width >= TOTAL_FROM_WIDTH;
	int last = has_total ? TOTAL : TOTAL - 1, room;

	table.pen = pen;
	if (has_total && plan_memory(&table, frame))
		last = MEMORY;
	room = pen->width - cw_table_end(&table, last);
	if (!has_pods(frame))
		table.columns[FIGURES + CW_TOP_BY_CONTAINERS].title = "PEER";
	if (!has_total)
		table.columns[TOTAL].title = NULL;
	if (last != MEMORY)
		table.columns[MEMORY].title = NULL;
	cw_table_widen(&table, NAME, name->title);
	cw_table_widen(&table, CPUS, cpus->title);
	for (size_t i = 0; i < frame->row_count; i++) {
		cw_table_widen(&table, NAME, cw_top_name(frame->rows[i].container).text);
		cw_table_widen(&table, CPUS, format_cpus(&frame->rows[i]).text);
	}
	cpus->width = MIN(cpus->width, MAX(MAX(room - name->width, room / 4), NARROW_CPUS_WIDTH));
	name->width = MIN(name->width, MAX(room - cpus->width, (int)strlen(name->title)));
	return table;
}

/* A group's title ends above its last column. */
static void draw_titles(const struct cw_table *table)
{
	cw_table_put(table, FIGURES + CW_TOP_BY_KERNEL, CW_STYLE_TITLE, "STOLEN ms/s, BY");
	cw_table_put(table, FIGURES + CW_TOP_INTERRUPT_TIME, CW_STYLE_TITLE, "INTERRUPTS");
	if (table->columns[TOTAL].title)
		cw_table_put(table, TOTAL, CW_STYLE_TITLE, "STOLEN");
	cw_pen_end_line(table->pen);
	cw_table_put_titles(table);
}

static void draw_row(const struct cw_table *table, const struct cw_top_frame *frame,
		     const struct cw_top_row *row)
{
	cw_top_draw_letter(table->pen, row);
	cw_table_put(table, NAME, CW_STYLE_PLAIN, cw_top_name(row->container).text);
	cw_table_put(table, CPUS, is_misplaced(row) ? CW_STYLE_ALARM : CW_STYLE_PLAIN,
		     format_cpus(row).text);
	cw_table_put(table, LOAD, CW_STYLE_PLAIN,
		     cw_top_percent(cw_top_load(frame, &row->cpus)).text);
	for (int counter = 0; counter < CW_TOP_COUNTERS; counter++) {
		bool is_time = counter != CW_TOP_INTERRUPTS;
		double rate = row->rates[counter];

		cw_table_put(table, FIGURES + counter,
			     is_time && rate >= CW_TOP_NOTABLE_RATE ? CW_STYLE_ALARM
								    : CW_STYLE_PLAIN,
			     format_figure(is_time ? 1000 * rate : rate, !is_time).text);
	}
	if (table->columns[TOTAL].title)
		cw_table_put(table, TOTAL, CW_STYLE_PLAIN,
			     format_figure(row->stolen_seconds, false).text);
	if (table->columns[MEMORY].title)
		cw_table_put(
			table, MEMORY,
			cw_condition_fault(cw_json_at(row->container, "conditions"), "MemoryLocal")
				? CW_STYLE_ALARM
				: CW_STYLE_PLAIN,
			format_memory(row).text);
	cw_pen_end_line(table->pen);
}

void cw_top_draw_table(struct cw_pen *pen, const struct cw_top_frame *frame, int first, int count)
{
	struct cw_table table = plan_table(pen, frame);

	draw_titles(&table);
	for (int i = first; i < first + count; i++)
		draw_row(&table, frame, &frame->rows[i]);
	if (!frame->row_count) {
		cw_pen_put(pen, CW_STYLE_FAINT, "  No container has CPUs of its own.");
		cw_pen_end_line(pen);
	}
}
