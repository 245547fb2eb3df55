/* The latest events, newest first. */
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/json.h"
#include "cli/top/parts.h"
#include "model/incident.h"

/* With fewer lines than this, showing more events is worth more than wrapping long ones. */
#define WRAP_FROM_LINES 6

/* Within "2026-12-25T03:12:01.123456Z". */
#define DATE_LENGTH 10
#define MONTH_OFFSET 5
#define CLOCK_OFFSET 11
#define CLOCK_LENGTH 8

/* Includes the date, unless it is the frame's date. */
static void draw_time(struct cw_pen *pen, const struct cw_top_frame *frame, const char *time)
{
	char today[32];

	if (strlen(time) < CLOCK_OFFSET + CLOCK_LENGTH)
		return;
	strftime(today, sizeof(today), "%F", gmtime_r(&frame->time, &(struct tm){ 0 }));
	if (!cw_text_after(time, today))
		cw_pen_print(pen, CW_STYLE_FAINT, "%.*s ", DATE_LENGTH - MONTH_OFFSET,
			     time + MONTH_OFFSET);
	cw_pen_print(pen, CW_STYLE_FAINT, "%.*s ", CLOCK_LENGTH, time + CLOCK_OFFSET);
}

static const char *style_of(const json_t *event)
{
	if (strcmp(cw_json_text(event, "outcome"), "failed") == 0)
		return CW_STYLE_ALARM;
	for (enum cw_kind kind = 0; kind < CW_KIND_COUNT; kind++)
		if (cw_kinds[kind].topic == CW_TOPIC_ROUTINE &&
		    strcmp(cw_json_text(event, "kind"), cw_kind_name(kind)) == 0)
			return CW_STYLE_FAINT;
	return CW_STYLE_WARNING;
}

static void draw_event(struct cw_pen *pen, const struct cw_top_frame *frame, const json_t *event,
		       bool may_wrap)
{
	const char *message = cw_json_text(event, "message");
	const json_t *subject = cw_json_at(event, "container");
	int width = pen->width;

	if (!json_is_object(subject))
		subject = cw_json_at(event, "victim");
	draw_time(pen, frame, cw_json_text(event, "time"));
	cw_pen_print(pen, style_of(event), "%s ", cw_json_text(event, "kind"));
	if (json_is_object(subject)) {
		int spare = width - pen->column - (int)strlen(": ") - cw_pen_measure(pen, message);

		cw_pen_fit(pen, CW_STYLE_PLAIN, cw_top_name(subject).text,
			   MAX(spare, width / (may_wrap ? 2 : 4)));
		cw_pen_put(pen, CW_STYLE_PLAIN, ": ");
	}
	if (may_wrap)
		cw_pen_wrap(pen, message, CLOCK_LENGTH + 1, width, 1);
	else
		cw_pen_put(pen, CW_STYLE_PLAIN, message);
	cw_pen_end_line(pen);
}

static int newer_first(const void *a, const void *b)
{
	return strcmp(cw_json_text(*(const json_t *const *)b, "time"),
		      cw_json_text(*(const json_t *const *)a, "time"));
}

void cw_top_draw_events(struct cw_pen *pen, const struct cw_top_frame *frame, int height)
{
	const json_t *events = frame->sample->events, *latest[CW_TOP_MAX_EVENTS];
	size_t all = json_array_size(events), count = MIN(all, CW_TOP_MAX_EVENTS);
	int end = pen->line + height;

	/* The agent lists events in the order it learnt of them, and learns of intrusions late. */
	for (size_t i = 0; i < count; i++)
		latest[i] = json_array_get(events, all - 1 - i);
	qsort(latest, count, sizeof(const json_t *), newer_first);

	cw_pen_put(pen, CW_STYLE_TITLE, "EVENTS, newest first");
	cw_pen_end_line(pen);
	for (size_t i = 0; i < count && pen->line < end; i++)
		draw_event(pen, frame, latest[i], height > WRAP_FROM_LINES && pen->line + 1 < end);
	if (!count) {
		cw_pen_put(pen, CW_STYLE_FAINT, events ? "None." : "The agent has given none.");
		cw_pen_end_line(pen);
	}
}
