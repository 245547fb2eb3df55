#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "cli/history_client.h"
#include "report/incident.h"

#define RECONNECT_MS 250

struct reader {
	struct cw_history_client history;
	bool follow;
	bool wants_json;
	const char *workload;
	struct cw_timeline timeline;
	json_int_t last; /* negative for all */

	json_int_t cursor;
	json_t *recent;      /* the events in the agent's memory; the disk may have them too */
	json_t *places;      /* each recent event's index, by its JSON text */
	size_t recent_taken; /* how many recent events have been offered */
	json_t *newest;      /* the lines for --last, as a ring */
	size_t matched;
};

static void reader_clear(struct reader *reader)
{
	json_decref(reader->recent);
	json_decref(reader->places);
	json_decref(reader->newest);
}

static json_t *line_of(const struct reader *reader, const json_t *event)
{
	CW_AUTO_FREE char *json = reader->wants_json ? json_dumps(event, CW_JSON_LINE) : NULL;
	char line[4 * CW_INCIDENT_TEXT_SIZE];

	if (reader->wants_json)
		return json_string(json);
	return json_sprintf("%s %s", CW_PRINTABLE(cw_json_text(event, "time")),
			    cw_event_line(event, line, sizeof(line)));
}

static void offer(struct reader *reader, const json_t *event)
{
	json_auto_t *line = NULL;

	if (reader->last == 0 || (reader->workload && !cw_event_concerns(event, reader->workload)))
		return;
	line = line_of(reader, event);
	if (reader->last < 0)
		puts(json_string_value(line) ?: "");
	else if (reader->matched < (size_t)reader->last)
		(void)json_array_append(reader->newest, line);
	else
		(void)json_array_set(reader->newest, reader->matched % (size_t)reader->last, line);
	reader->matched++;
}

static void offer_recent(struct reader *reader, size_t until)
{
	for (; reader->recent_taken < until; reader->recent_taken++)
		offer(reader, json_array_get(reader->recent, reader->recent_taken));
}

/* The disk and the agent's memory each lack some events, so they are merged at those in both. */
static void take_stored(void *context, json_t *event)
{
	CW_AUTO_FREE char *text = json_dumps(event, CW_JSON_LINE);
	struct reader *reader = context;
	const json_t *place = cw_json_at(reader->places, text);

	if (place)
		offer_recent(reader, (size_t)json_integer_value(place) + 1);
	else
		offer(reader, event);
}

/* Returns 1 if the agent has more, 0 if not, or -errno. */
static int read_page(struct reader *reader, bool waits, struct cw_error *error)
{
	json_auto_t *request = json_pack("{ss sI sb}", "command", "events", "after", reader->cursor,
					 "wait", waits);
	json_auto_t *page = NULL;
	json_t *event;
	size_t i;
	int r = cw_control_ask(reader->history.socket, request, &page, error);

	if (r < 0)
		return r;
	if (waits && json_integer_value(cw_json_at(page, "missed")))
		cw_log_warning("%lld events came too fast to be shown",
			       json_integer_value(cw_json_at(page, "missed")));
	json_array_foreach(cw_json_at(page, "events"), i, event)
		if (cw_timeline_admit(&reader->timeline, event))
			(void)json_array_append(reader->recent, event);
	reader->cursor = json_integer_value(cw_json_at(page, "cursor")) ?: reader->cursor;
	return json_is_true(cw_json_at(page, "more"));
}

static int read_recent(struct reader *reader, struct cw_error *error)
{
	const json_t *event;
	size_t i;
	int r;

	do
		r = read_page(reader, false, error);
	while (r > 0);
	json_array_foreach(reader->recent, i, event) {
		CW_AUTO_FREE char *text = json_dumps(event, CW_JSON_LINE);

		(void)json_object_set_new(reader->places, text, json_integer((json_int_t)i));
	}
	return r;
}

static int print_past(struct reader *reader, struct cw_error *error)
{
	CW_AUTO(cw_segments_close) struct cw_segments stored = { 0 };
	size_t count;
	int r;

	/* Files first, or --follow would repeat an event that came between the two reads. */
	cw_history_locate(&reader->history, NULL);
	r = cw_history_check(&reader->history, error)
		    ?: cw_segments_open(&stored, reader->history.data_dir, CW_STREAM_EVENTS, error);
	if (r < 0 && !cw_history_has_agent(&reader->history))
		return r;
	if (r < 0)
		cw_log_warning("%s", error->message);
	r = cw_history_has_agent(&reader->history) ? read_recent(reader, error) : 0;
	if (r == 0 && reader->last != 0)
		r = cw_history_read(&reader->timeline, &stored, take_stored, reader, error);
	if (r < 0)
		return r;
	if (reader->timeline.span.from_ns)
		cw_history_warn_of_step(&reader->timeline);
	offer_recent(reader, json_array_size(reader->recent));

	count = json_array_size(reader->newest);
	for (size_t i = 0; i < count; i++)
		puts(json_string_value(
			json_array_get(reader->newest, (reader->matched + i) % count)));
	return 0;
}

/* The agent may only be restarting. */
static void await_agent(struct cw_history_client *history)
{
	cw_log_warning("the agent has gone; waiting for the next one");
	do {
		(void)poll(NULL, 0, RECONNECT_MS);
		cw_history_locate(history, NULL);
	} while (history->unreachable);
}

static int follow(struct reader *reader, struct cw_error *error)
{
	/* What comes from now on is new, whatever the clock says. */
	reader->timeline.span.from_ns = 0;
	reader->last = -1;
	for (int r = reader->history.unreachable; r != -EREMOTEIO;) {
		if (fflush(stdout) != 0)
			return 0;
		if (r < 0)
			await_agent(&reader->history);
		if (reader->history.is_foreign)
			return cw_fail(error, -EINVAL,
				       "cannot follow '%.500s': the agent keeps another history; "
				       "leave out --data-dir, or give the right agent's --socket",
				       reader->history.data_dir);
		(void)json_array_clear(reader->recent);
		reader->recent_taken = 0;
		r = read_page(reader, true, error);
		offer_recent(reader, json_array_size(reader->recent));
	}
	return -EREMOTEIO;
}

static int read_count(const char *text, json_int_t *count)
{
	char *end;

	*count = strtoll(text, &end, 10);
	if (end != text && !*end && *count >= 0)
		return 0;
	cw_log_error("--last cannot be '%s'; give a number of events", text);
	return -EINVAL;
}

int cw_command_events(int argc, char **argv)
{
	const char *format = NULL, *follows = NULL, *last = NULL, *since = NULL;
	CW_AUTO(reader_clear)
	struct reader reader = {
		.timeline = { .asked_ns = cw_clock_read(CLOCK_REALTIME), .stamp = cw_stamp_now() },
		.last = -1,
		.recent = json_array(),
		.places = json_object(),
		.newest = json_array(),
	};
	const struct cw_option options[] = {
		{ "follow", NULL, "go on printing events as they come", &follows, .letter = 'f' },
		{ "last", "N", "begin with only the N newest", &last, .letter = 'n' },
		{ "since", "AGE", "only those of the last 10m, say, or 2d", .value = &since },
		{ "workload", "NAME", "only those by or against it", .value = &reader.workload },
		CW_OPTION_OUTPUT(&format),
		CW_OPTION_SOCKET(&reader.history.socket),
		CW_OPTION_DATA_DIR(&reader.history.typed_dir),
		{ 0 },
	};
	const struct cw_usage usage = {
		.synopsis = "events [OPTION]...",
		.summary =
			"Shows who got which CPUs, and what went wrong: who did it, and to whom.\n"
			"Times are in UTC.",
		.examples = "  sudo cpuwarden events --follow --last 10\n"
			    "  sudo cpuwarden events --since 12h --workload shop/db-0 -o json\n",
		.tables = (const struct cw_option *const[]){ options, NULL },
	};
	int r = cw_options_parse_only(&usage, argc, argv);
	struct cw_error error;

	if (r <= 0)
		return CW_OPTIONS_EXIT(r);
	if (cw_options_wants_json(format, &reader.wants_json) < 0 ||
	    cw_options_read_switch("follow", follows, &reader.follow) < 0 ||
	    (last && read_count(last, &reader.last) < 0))
		return CW_EXIT_USAGE;
	if (since &&
	    cw_span_since(since, reader.timeline.asked_ns, &reader.timeline.span, &error) < 0) {
		cw_log_error("%s", error.message);
		return CW_EXIT_USAGE;
	}
	reader.timeline.span.until_ns = UINT64_MAX;
	if (print_past(&reader, &error) < 0 || (reader.follow && follow(&reader, &error) < 0)) {
		cw_log_error("%s", error.message);
		return CW_EXIT_FAILURE;
	}
	return CW_EXIT_OK;
}
