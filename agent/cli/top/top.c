#include <langinfo.h>
#include <locale.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "cli/client.h"
#include "cli/pen.h"
#include "cli/top/live.h"
#include "cli/top/terminal.h"

/* /proc/stat counts in hundredths of a second. */
#define SHORTEST_INTERVAL_US 100000
#define LONGEST_INTERVAL_US (3600 * INT64_C(1000000))
#define PAGE_WIDTH 120
/* Enough to tell one rate from another, without the noise of a double's last bits. */
#define JSON_DIGITS 9

static int read_interval(const char *text, uint64_t *interval_ns)
{
	char with_unit[32];
	int64_t us;

	/* Other top programs take a bare number as seconds. */
	snprintf(with_unit, sizeof(with_unit), "%s%s", text,
		 text[strspn(text, "0123456789.")] ? "" : "s");
	if (cw_duration_parse(with_unit, &us) < 0 || us < SHORTEST_INTERVAL_US ||
	    us > LONGEST_INTERVAL_US) {
		cw_log_error("--interval cannot be '%s'; give a time from 100ms to 1h, such as 2s",
			     text);
		return -EINVAL;
	}
	*interval_ns = us * CW_MICROSECOND;
	return 0;
}

static int read_count(const char *text, long *count)
{
	char *end;

	*count = strtol(text, &end, 10);
	if (*count >= 1 && !*end)
		return 0;
	cw_log_error("--count cannot be '%s'; give a number from 1 on", text);
	return -EINVAL;
}

static int print_json(const struct cw_top_frame *frame, struct cw_error *error)
{
	json_auto_t *object = cw_top_json(frame);

	if (!object)
		return cw_fail_oom(error);
	(void)json_dumpf(object, stdout,
			 JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(JSON_DIGITS));
	putchar('\n');
	return 0;
}

/* Prints JSON if `view` is NULL. The first sample has no rates yet, and is not printed. */
static int print_frames(struct cw_top_feed *feed, struct cw_top_view *view, long count,
			struct cw_error *error)
{
	for (long sample = 0; sample <= count && !ferror(stdout); sample++) {
		int r = 0;

		while (r == 0)
			r = cw_top_feed_wait(feed, NULL, error);
		if (r > 0 && sample > 0 && !view)
			r = print_json(feed->frame, error);
		if (r < 0)
			return r;
		if (sample > 1 && view)
			putchar('\n');
		if (sample > 0 && view)
			cw_top_draw(stdout, feed->frame, view);
		(void)fflush(stdout);
	}
	return feed->after.stale ? cw_fail(error, -ENOTCONN, "%s", feed->problem.message) : 0;
}

static int show(struct cw_top_feed *feed, bool wants_json, long count, struct cw_error *error)
{
	struct cw_top_view view = { .width = 80, .height = 24, .colour = cw_wants_colour(stdout) };

	if (wants_json)
		return print_frames(feed, NULL, count ?: LONG_MAX, error);
	view.utf8 = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	if (!count && cw_terminal_has_screen())
		return cw_top_run_live(feed, &view, error);
	view.width = PAGE_WIDTH;
	cw_terminal_size(&view.width, &view.height);
	view.height = CW_TOP_PAGE;
	return print_frames(feed, &view, count ?: LONG_MAX, error);
}

int cw_command_top(int argc, char **argv)
{
	CW_AUTO(cw_top_feed_stop) struct cw_top_feed feed = { 0 };
	const char *format = NULL, *interval = "1s", *count_text = NULL;
	const struct cw_option options[] = {
		{ "interval", "TIME", "between frames (1s)", &interval, .letter = 'd' },
		{ "count", "N", "print N frames one after another, and exit", &count_text,
		  .letter = 'n' },
		CW_OPTION_OUTPUT(&format),
		CW_OPTION_SOCKET(&feed.socket),
		{ "topology", "T", "the agent's machine, if it is not this one; no load",
		  .value = &feed.description },
		{ 0 },
	};
	const struct cw_usage usage = {
		.synopsis = "top [OPTION]...",
		.summary =
			"Shows, live, who owns each CPU, its load, the time that others took from\n"
			"each exclusive container, and the latest events.\n\n"
			"Keys: j, k, space, b, g and G scroll, as do the arrow and page keys;\n"
			"m shows only the map; q quits.",
		.examples = "  sudo cpuwarden top\n"
			    "  sudo cpuwarden top --interval 10s --count 1\n"
			    "  sudo cpuwarden top -o json | jq -c '.containers[0] | {pod, "
			    "stolen_rate}'\n",
		.tables = (const struct cw_option *const[]){ options, NULL },
	};
	int r = cw_options_parse_only(&usage, argc, argv);
	struct cw_error error;
	bool wants_json;
	long count = 0;

	if (r <= 0)
		return CW_OPTIONS_EXIT(r);
	if (cw_options_wants_json(format, &wants_json) < 0 ||
	    read_interval(interval, &feed.interval_ns) < 0 ||
	    (count_text && read_count(count_text, &count) < 0))
		return CW_EXIT_USAGE;
	if (cw_top_feed_start(&feed, &error) < 0) {
		cw_log_error("%s", error.message);
		return feed.description ? CW_EXIT_USAGE : CW_EXIT_FAILURE;
	}
	if (show(&feed, wants_json, count, &error) < 0) {
		cw_log_error("%s", error.message);
		return CW_EXIT_FAILURE;
	}
	return CW_EXIT_OK;
}
