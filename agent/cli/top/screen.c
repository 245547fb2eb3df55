/* Shares the screen among the summary, the map, the table and the events. */
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/json.h"
#include "cli/top/parts.h"
#include "report/conditions.h"

#define LEAST_ROWS 5
#define LEAST_EVENTS 3
#define PAGE_MAP_LINES 40
#define PAGE_EVENT_LINES 10
#define ROOMY_HEIGHT 30 /* from this height on, there is always a blank line before the events */

static json_int_t sum_of(json_t *counts)
{
	json_int_t sum = 0;
	const char *kind;
	json_t *count;

	json_object_foreach(counts, kind, count)
		(void)__builtin_add_overflow(sum, json_integer_value(count), &sum);
	return sum;
}

static void draw_shields(struct cw_pen *pen, json_t *shields)
{
	bool any = false;
	const char *name;
	json_t *shield;

	json_object_foreach(shields, name, shield)
		if (json_is_true(cw_json_at(shield, "enabled")))
			cw_pen_print(pen, CW_STYLE_PLAIN, "%s%s",
				     CW_TAKE(any, true) ? "+" : ", shield ", name);
	if (shields && !any)
		cw_pen_put(pen, CW_STYLE_PLAIN, ", no shield");
}

static void draw_title(struct cw_pen *pen, const struct cw_top_frame *frame)
{
	const json_t *status = frame->sample->status;
	const char *mode = frame->sample->stale ? "NO AGENT" : cw_json_text(status, "mode");
	json_int_t violations = sum_of(cw_json_at(status, "violations"));
	json_int_t repairs = sum_of(cw_json_at(status, "repairs"));
	char clock[32];

	strftime(clock, sizeof(clock), "%T UTC  ", gmtime_r(&frame->time, &(struct tm){ 0 }));
	cw_pen_put(pen, CW_STYLE_TITLE, clock);
	cw_pen_put(pen, strcmp(mode, "enforcing") == 0 ? CW_STYLE_PLAIN : CW_STYLE_WARNING, mode);
	draw_shields(pen, cw_json_at(status, "shields"));
	cw_pen_put(pen, CW_STYLE_PLAIN, ", ");
	cw_pen_print(pen, violations > repairs ? CW_STYLE_WARNING : CW_STYLE_PLAIN,
		     "%lld of %lld violations repaired", repairs, violations);
	cw_pen_end_line(pen);
}

/* This line is also the map's legend, so each CPU is counted in only one pool. */
static void draw_pools(struct cw_pen *pen, const struct cw_top_frame *frame)
{
	static const struct {
		const char *symbol, *name;
		bool is_always_shown;
	} pools[] = { { "*", "reserved", true },
		      { ".", "shared", true },
		      { "a-z", "exclusive", true },
		      { "-", "isolated", false } };
	struct cw_cpuset counted = { 0 };

	cw_pen_print(pen, CW_STYLE_PLAIN, "%d CPUs:", cw_cpuset_count(&frame->topology->online));
	for (size_t i = 0; i < CW_ARRAY_SIZE(pools); i++) {
		struct cw_cpuset cpus = { 0 };
		double load;

		(void)cw_json_to_cpuset(cw_json_at(frame->sample->status, pools[i].name), &cpus);
		cpus = cw_cpuset_minus(&cpus, &counted);
		counted = cw_cpuset_or(&counted, &cpus);
		if (cw_cpuset_is_empty(&cpus) && !pools[i].is_always_shown)
			continue;
		load = cw_top_load(frame, &cpus);
		cw_pen_print(pen, CW_STYLE_PLAIN, "%s %d %s (%s)", i ? "," : "",
			     cw_cpuset_count(&cpus), pools[i].name, pools[i].symbol);
		if (!isnan(load))
			cw_pen_print(pen, CW_STYLE_PLAIN, " %s", cw_top_percent(load).text);
	}
	cw_pen_end_line(pen);
}

static void warn(struct cw_pen *pen, const char *what, json_int_t count)
{
	if (count)
		cw_pen_print(pen, CW_STYLE_WARNING, "%s%s: %lld", pen->column ? "; " : "", what,
			     count);
}

/* The line is there even when empty, or the rest would jump. */
static void draw_warnings(struct cw_pen *pen, const struct cw_top_frame *frame)
{
	const json_t *status = frame->sample->status, *container;
	const json_t *irq = cw_json_at(status, "shields", "irq");
	int unplaced = 0, short_of_cpus = 0, far = 0;
	size_t i;

	json_array_foreach(cw_json_at(status, "containers"), i, container) {
		unplaced += strcmp(cw_json_text(container, "placement"), "unplaced") == 0;
		short_of_cpus += json_integer_value(cw_json_at(container, "missing_cpus")) > 0;
		far += cw_condition_fault(cw_json_at(container, "conditions"), "MemoryLocal") !=
		       NULL;
	}
	if (frame->sample->stale)
		cw_pen_put(pen, CW_STYLE_ALARM, frame->problem);
	else if (frame->row_count && !cw_json_at(frame->rows[0].container, "stolen_seconds"))
		cw_pen_put(pen, CW_STYLE_WARNING,
			   "this agent does not count stolen time; upgrade it");
	else if (json_is_true(cw_json_at(irq, "enabled")) &&
		 json_is_true(cw_json_at(irq, "irqbalance")))
		cw_pen_put(pen, CW_STYLE_WARNING, "irqbalance is running");
	warn(pen, "containers unplaced", unplaced);
	warn(pen, "containers short of CPUs", short_of_cpus);
	warn(pen, "containers far from their memory", far);
	cw_pen_end_line(pen);
}

static void draw_keys(struct cw_pen *pen, const struct cw_top_frame *frame,
		      const struct cw_top_view *view)
{
	int hidden = (int)frame->row_count - view->rows_shown;

	while (pen->line < view->height - 1)
		cw_pen_end_line(pen);
	if (hidden && view->rows_shown)
		cw_pen_print(pen, CW_STYLE_BAR, "rows %d-%d of %zu, %d not shown  j/k scroll  ",
			     view->first_row + 1, view->first_row + view->rows_shown,
			     frame->row_count, hidden);
	else if (hidden)
		cw_pen_print(pen, CW_STYLE_BAR, "%d rows not shown  ", hidden);
	cw_pen_print(pen, CW_STYLE_BAR, "m %s  q quit", view->only_map ? "back" : "map only");
	cw_pen_end_line(pen);
}

/* Lines left above the keys. */
static int room(const struct cw_pen *pen)
{
	return pen->height - 1 - pen->line;
}

/* The table and the events get some lines for certain; the map takes what it can of the rest. */
static void draw_body(struct cw_pen *pen, const struct cw_top_frame *frame,
		      struct cw_top_view *view)
{
	bool is_page = view->height == CW_TOP_PAGE;
	int count = (int)frame->row_count, rows = MAX(count, 1);
	int events = MAX((int)json_array_size(frame->sample->events), 1);
	int sure_rows = MIN(rows, MAX(LEAST_ROWS, room(pen) / 4));
	int sure_events = MIN(events, MAX(LEAST_EVENTS, room(pen) / 8));
	int titles = CW_TOP_TABLE_TITLE_LINES + 1, spare;
	bool gap = view->height >= ROOMY_HEIGHT;

	spare = room(pen) - titles - gap - sure_rows - sure_events;
	cw_top_draw_map(pen, frame, is_page ? PAGE_MAP_LINES : spare);

	gap |= room(pen) > titles + rows + sure_events;
	spare = room(pen) - titles - gap;
	rows = MIN(rows, MAX(spare - sure_events, 1));
	view->rows_shown = room(pen) > CW_TOP_TABLE_TITLE_LINES ? MIN(rows, count) : 0;
	view->first_row = MAX(MIN(view->first_row, count - view->rows_shown), 0);
	if (room(pen) > CW_TOP_TABLE_TITLE_LINES)
		cw_top_draw_table(pen, frame, view->first_row, view->rows_shown);
	if (gap)
		cw_pen_end_line(pen);
	if (room(pen) > 1)
		cw_top_draw_events(pen, frame, is_page ? 1 + PAGE_EVENT_LINES : room(pen));
}

void cw_top_draw(FILE *out, const struct cw_top_frame *frame, struct cw_top_view *view)
{
	struct cw_pen pen = { out, view->width, view->height, view->colour, .utf8 = view->utf8 };

	draw_title(&pen, frame);
	draw_pools(&pen, frame);
	draw_warnings(&pen, frame);
	view->rows_shown = 0;
	if (view->only_map)
		cw_top_draw_map(&pen, frame, room(&pen));
	else
		draw_body(&pen, frame, view);
	if (view->height != CW_TOP_PAGE)
		draw_keys(&pen, frame, view);
}
