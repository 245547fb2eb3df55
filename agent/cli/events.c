#include <poll.h>

#include "base/json.h"
#include "base/log.h"
#include "cli/client.h"
#include "report/incident.h"

#define RECONNECT_MS 250

struct reader {
	const char *socket;
	bool follow;
	bool wants_json;
	json_int_t last; /* negative for all */
	json_int_t cursor;
};

static void print_event(const struct reader *reader, const json_t *event)
{
	char line[4 * CW_INCIDENT_TEXT_SIZE];

	if (reader->wants_json)
		cw_client_print_json(event);
	else
		printf("%s %s\n", CW_PRINTABLE(cw_json_text(event, "time")),
		       cw_event_line(event, line, sizeof(line)));
}

/* Returns 1 if there is more to read, 0 if not, or -errno. */
static int read_page(struct reader *reader, struct cw_error *error)
{
	json_auto_t *request =
		json_pack("{ss sI sI sb}", "command", "events", "after", reader->cursor, "last",
			  reader->last, "wait", reader->follow && reader->cursor);
	json_auto_t *page = NULL;
	const json_t *event;
	size_t i;
	int r = cw_control_ask(reader->socket, request, &page, error);

	if (r < 0)
		return r;
	if (json_integer_value(cw_json_at(page, "missed")))
		cw_log_warning("%lld events came too fast to be shown",
			       json_integer_value(cw_json_at(page, "missed")));
	json_array_foreach(cw_json_at(page, "events"), i, event)
		print_event(reader, event);
	reader->cursor = json_integer_value(cw_json_at(page, "cursor")) ?: reader->cursor;
	reader->last = -1;
	return fflush(stdout) == 0 && (reader->follow || json_is_true(cw_json_at(page, "more")));
}

static int read_events(struct reader *reader)
{
	struct cw_error error;
	bool is_waiting = false;

	for (int r; (r = read_page(reader, &error)); is_waiting = r < 0) {
		if (r > 0)
			continue;
		/* One that has been followed may only be restarting. */
		if (!reader->follow || !reader->cursor || r == -EREMOTEIO) {
			cw_log_error("%s", error.message);
			return CW_EXIT_FAILURE;
		}
		if (!is_waiting)
			cw_log_warning("the agent has gone; waiting for the next one");
		(void)poll(NULL, 0, RECONNECT_MS);
	}
	return CW_EXIT_OK;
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
	const char *format = NULL, *follow = NULL, *last = NULL;
	struct reader reader = { .last = -1 };
	const struct cw_option options[] = {
		{ "follow", NULL, "go on printing events as they come", &follow, .letter = 'f' },
		{ "last", "N", "begin with only the N newest", &last, .letter = 'n' },
		CW_OPTION_OUTPUT(&format),
		CW_OPTION_SOCKET(&reader.socket),
		{ 0 },
	};
	const struct cw_usage usage = {
		.synopsis = "events [OPTION]...",
		.summary = "Shows who got which CPUs lately, and what went wrong: who did it, and\n"
			   "to whom. Times are in UTC.",
		.examples =
			"  sudo cpuwarden events --follow\n"
			"  sudo cpuwarden events -o json | jq 'select(.victim.pod == \"db-0\")'\n",
		.tables = (const struct cw_option *const[]){ options, NULL },
	};
	int r = cw_options_parse_only(&usage, argc, argv);

	if (r <= 0)
		return CW_OPTIONS_EXIT(r);
	if (cw_options_wants_json(format, &reader.wants_json) < 0 ||
	    cw_options_read_switch("follow", follow, &reader.follow) < 0 ||
	    (last && read_count(last, &reader.last) < 0))
		return CW_EXIT_USAGE;
	return read_events(&reader);
}
