/* The exclusive containers, with what was taken from each. */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"
#include "cli/top/parts.h"

#define NAME_COLUMN 2
#define NAME_TITLE "EXCLUSIVE"
#define CPUS_TITLE "CPUS"
#define GAP 2
#define LOAD_WIDTH 5
#define TOTAL_WIDTH 10
#define TOTAL_FROM_WIDTH 100 /* on a narrower screen the names need the room more */
#define NARROW_CPUS_WIDTH 11

static const struct {
	const char *group, *title; /* a group's title ends above its last column */
	int width;
	bool is_time;
} figures[CW_TOP_COUNTERS] = {
	[CW_TOP_BY_CONTAINERS] = { NULL, "PODS", 6, true },
	[CW_TOP_BY_HOST] = { NULL, "HOST", 6, true },
	[CW_TOP_BY_KERNEL] = { "STOLEN ms/s, BY", "KERNEL", 7, true },
	[CW_TOP_INTERRUPTS] = { NULL, "/s", 7, false },
	[CW_TOP_INTERRUPT_TIME] = { "INTERRUPTS", "ms/s", 6, true },
};

struct table {
	int name_width, cpus_width;
	int load_end, figure_ends[CW_TOP_COUNTERS];
	int total_end; /* 0 if it is left out */
};

struct cw_top_text cw_top_name(const json_t *container)
{
	struct cw_top_text name;

	snprintf(name.text, sizeof(name.text), "%s/%s/%s", cw_json_text(container, "namespace"),
		 cw_json_text(container, "pod"), cw_json_text(container, "name"));
	return name;
}

/* In five columns. Only nothing at all reads "0". */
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

static struct cw_top_text format_cpus(const struct cw_top_row *row)
{
	struct cw_top_text cpus;
	int used = 0;

	if (missing_cpus(row))
		used = snprintf(cpus.text, sizeof(cpus.text), "%lld short: ", missing_cpus(row));
	cw_text_copy(cpus.text + used, sizeof(cpus.text) - used, CW_CPULIST(&row->cpus));
	return cpus;
}

/* From every row, so that scrolling does not move the columns. */
static struct table plan_table(const struct cw_pen *pen, const struct cw_top_frame *frame)
{
	int name = strlen(NAME_TITLE), cpus = strlen(CPUS_TITLE), end;
	int total = pen->width >= TOTAL_FROM_WIDTH ? TOTAL_WIDTH : 0;
	int room = pen->width - NAME_COLUMN - GAP - LOAD_WIDTH - total;
	struct table table = { 0 };

	for (size_t i = 0; i < frame->row_count; i++) {
		name = MAX(name, cw_pen_measure(pen, cw_top_name(frame->rows[i].container).text));
		cpus = MAX(cpus, (int)strlen(format_cpus(&frame->rows[i]).text));
	}
	for (int counter = 0; counter < CW_TOP_COUNTERS; counter++)
		room -= figures[counter].width;
	table.cpus_width = MIN(cpus, MAX(MAX(room - name, room / 4), NARROW_CPUS_WIDTH));
	table.name_width = MIN(name, MAX(room - table.cpus_width, (int)strlen(NAME_TITLE)));

	end = table.load_end = NAME_COLUMN + table.name_width + GAP + table.cpus_width + LOAD_WIDTH;
	for (int counter = 0; counter < CW_TOP_COUNTERS; counter++)
		table.figure_ends[counter] = end += figures[counter].width;
	table.total_end = total ? end + total : 0;
	return table;
}

static void draw_titles(struct cw_pen *pen, const struct table *table)
{
	for (int counter = 0; counter < CW_TOP_COUNTERS; counter++)
		if (figures[counter].group)
			cw_pen_right(pen, CW_STYLE_TITLE, figures[counter].group,
				     table->figure_ends[counter]);
	if (table->total_end)
		cw_pen_right(pen, CW_STYLE_TITLE, "STOLEN", table->total_end);
	cw_pen_end_line(pen);

	cw_pen_move(pen, NAME_COLUMN);
	cw_pen_print(pen, CW_STYLE_TITLE, "%-*s%s", table->name_width + GAP, NAME_TITLE,
		     CPUS_TITLE);
	cw_pen_right(pen, CW_STYLE_TITLE, "LOAD", table->load_end);
	for (int counter = 0; counter < CW_TOP_COUNTERS; counter++)
		cw_pen_right(pen, CW_STYLE_TITLE, figures[counter].title,
			     table->figure_ends[counter]);
	if (table->total_end)
		cw_pen_right(pen, CW_STYLE_TITLE, "IN ALL, s", table->total_end);
	cw_pen_end_line(pen);
}

static void draw_row(struct cw_pen *pen, const struct table *table,
		     const struct cw_top_frame *frame, const struct cw_top_row *row)
{
	cw_top_draw_letter(pen, row);
	cw_pen_move(pen, NAME_COLUMN);
	cw_pen_fit(pen, CW_STYLE_PLAIN, cw_top_name(row->container).text, table->name_width);
	cw_pen_move(pen, NAME_COLUMN + table->name_width + GAP);
	cw_pen_cut(pen, missing_cpus(row) ? CW_STYLE_ALARM : CW_STYLE_PLAIN, format_cpus(row).text,
		   table->cpus_width);
	cw_pen_right(pen, CW_STYLE_PLAIN, cw_top_percent(cw_top_load(frame, &row->cpus)).text,
		     table->load_end);
	for (int counter = 0; counter < CW_TOP_COUNTERS; counter++) {
		bool is_time = figures[counter].is_time;
		double rate = row->rates[counter];

		cw_pen_right(pen,
			     is_time && rate >= CW_TOP_NOTABLE_RATE ? CW_STYLE_ALARM
								    : CW_STYLE_PLAIN,
			     format_figure(is_time ? 1000 * rate : rate, !is_time).text,
			     table->figure_ends[counter]);
	}
	if (table->total_end)
		cw_pen_right(pen, CW_STYLE_PLAIN, format_figure(row->stolen_seconds, false).text,
			     table->total_end);
	cw_pen_end_line(pen);
}

void cw_top_draw_table(struct cw_pen *pen, const struct cw_top_frame *frame, int first, int count)
{
	struct table table = plan_table(pen, frame);

	draw_titles(pen, &table);
	for (int i = first; i < first + count; i++)
		draw_row(pen, &table, frame, &frame->rows[i]);
	if (!frame->row_count) {
		cw_pen_put(pen, CW_STYLE_FAINT, "  No container has CPUs of its own.");
		cw_pen_end_line(pen);
	}
}
