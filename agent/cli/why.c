#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "cli/history_client.h"
#include "cli/table.h"
#include "model/thread_rule.h"
#include "report/incident.h"
#include "report/why.h"

#define DEFAULT_AGE "1h"
#define INDENT "             "
/* A loss gets its cure if it is at least this much of the worst. */
#define NOTABLE_SHARE 0.1

#define PRINTABLE_AT(object, key) CW_PRINTABLE(cw_json_text(object, key))

static const char *format_second(const json_t *time)
{
	static char text[sizeof("2000-01-01T00:00:00Z")];

	snprintf(text, sizeof(text), "%.19sZ", json_string_value(time) ?: "");
	return text;
}

static const struct cw_table owner_table = {
	.columns = { { "FROM", "from", .format = format_second },
		     { "UNTIL", "until", .format = format_second },
		     { "CPUS", .key = "cpus", .width = 8 },
		     { "OWNER", .key = "name" } },
};

static double milliseconds(const json_t *object, const char *key)
{
	return 1000 * json_number_value(cw_json_at(object, key));
}

static void print_thread(const json_t *sample, const char *id, const char *command)
{
	int vcpu = cw_vcpu_of_thread(cw_json_text(sample, command));

	if (vcpu >= 0)
		printf("vCPU %d (thread %lld)", vcpu, json_integer_value(cw_json_at(sample, id)));
	else if (json_is_integer(cw_json_at(sample, id)))
		printf("thread %lld (%s)", json_integer_value(cw_json_at(sample, id)),
		       PRINTABLE_AT(sample, command));
	else
		fputs(PRINTABLE_AT(sample, command), stdout);
}

static void print_sample(const json_t *sample)
{
	bool has_runner = *cw_json_text(sample, "command");

	printf(INDENT "%.1f ms at %.23sZ on CPU %lld", milliseconds(sample, "seconds"),
	       cw_json_text(sample, "time"), json_integer_value(cw_json_at(sample, "cpu")));
	if (has_runner) {
		fputs(": ", stdout);
		print_thread(sample, "thread", "command");
	}
	if (*cw_json_text(sample, "container"))
		printf(" of %s", PRINTABLE_AT(sample, "container"));
	if (*cw_json_text(sample, "waiter")) {
		fputs(has_runner ? ", while " : ": ", stdout);
		print_thread(sample, "waiter_thread", "waiter");
		fputs(" waited", stdout);
	}
	putchar('\n');
}

static void print_losses(const json_t *answer)
{
	const json_t *losses = cw_json_at(answer, "losses"), *loss, *sample;
	double worst = milliseconds(json_array_get(losses, 0), "seconds");
	size_t i, j;

	puts(json_array_size(losses) ? "\nTime lost, to:" : "\nIt lost no time.");
	json_array_foreach(losses, i, loss) {
		printf("%8.1f ms  %s\n", milliseconds(loss, "seconds"),
		       cw_json_text(loss, "description"));
		json_array_foreach(cw_json_at(loss, "longest"), j, sample)
			print_sample(sample);
		if (milliseconds(loss, "seconds") >= NOTABLE_SHARE * worst)
			printf(INDENT "%s\n", cw_json_text(loss, "cure"));
	}
}

static void print_what_stands_beside(const json_t *answer)
{
	const char *cause, *separator = "Not known on this machine: ";
	json_t *seconds;

	json_object_foreach(cw_json_at(answer, "seconds"), cause, seconds)
		if (json_is_null(seconds))
			printf("%s%s", CW_TAKE(separator, ", "), cause);
	if (*separator == ',')
		puts(".");
	if (milliseconds(answer, "sibling_busy_seconds") > 0)
		printf("Others kept its CPUs' SMT siblings busy for %.0f ms, which slows it. "
		       "The option idle-siblings, or whole cores, prevent that.\n",
		       milliseconds(answer, "sibling_busy_seconds"));
}

static void print(const json_t *answer)
{
	char line[4 * CW_INCIDENT_TEXT_SIZE];
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(answer, "containers"), i, each)
		printf("%s, ", CW_PRINTABLE(json_string_value(each)));
	printf("from %.19sZ to %.19sZ\n", cw_json_text(answer, "from"),
	       cw_json_text(answer, "until"));
	if (*cw_json_text(answer, "longest_stall_time"))
		printf("Its longest stall was %.2f ms, at about %.19sZ.\n",
		       milliseconds(answer, "longest_stall_seconds"),
		       cw_json_text(answer, "longest_stall_time"));
	print_losses(answer);
	print_what_stands_beside(answer);

	json_array_foreach(cw_json_at(answer, "events"), i, each)
		printf("%s%s %s\n", i ? "" : "\nIts latest events:\n", PRINTABLE_AT(each, "time"),
		       cw_event_line(each, line, sizeof(line)));
	putchar('\n');
	cw_table_print(stdout, owner_table, cw_json_at(answer, "owners"));
}

static int read_history(struct cw_history_client *history, struct cw_timeline *timeline,
			struct cw_why *question, struct cw_error *error)
{
	CW_AUTO(cw_segments_close) struct cw_segments periods = { 0 }, events = { 0 };
	json_auto_t *open = NULL;
	json_t *each;
	size_t i;
	int r;

	cw_history_locate(history, &open);
	r = cw_history_open(history, CW_STREAM_LOSSES, &periods, error);
	if (r == 0)
		r = cw_segments_open(&events, history->data_dir, CW_STREAM_EVENTS, error);
	if (r == 0)
		r = cw_history_read(timeline, &periods, cw_why_take_period, question, error);
	if (r < 0)
		return r;
	json_array_foreach(open, i, each)
		if (cw_timeline_admit(timeline, each))
			cw_why_take_open_period(question, each);
	return cw_history_read(timeline, &events, cw_why_take_event, question, error);
}

static int inquire(struct cw_history_client *history, struct cw_why *question, uint64_t now,
		   json_t **answer, struct cw_error *error)
{
	struct cw_timeline timeline = { question->span, now, cw_stamp_now(), .moves_times = true };
	int r = read_history(history, &timeline, question, error);

	if (r < 0)
		return r;
	cw_history_warn_of_step(&timeline);
	return cw_why_answer(question, answer, error);
}

static int read_question(struct cw_why *question, char **operands, const char *at,
			 const char *since, uint64_t now, struct cw_error *error)
{
	question->roster.name = operands[0];
	if (!operands[0] || operands[1])
		return cw_fail(error, -EINVAL, "name one workload; 'cpuwarden status' lists them");
	if (at && since)
		return cw_fail(error, -EINVAL, "give either --at or --since");
	return at ? cw_span_at(at, now, &question->span, error)
		  : cw_span_since(since ?: DEFAULT_AGE, now, &question->span, error);
}

int cw_command_why(int argc, char **argv)
{
	const char *format = NULL, *at = NULL, *since = NULL;
	CW_AUTO(cw_why_clear) struct cw_why question = { 0 };
	struct cw_history_client history = { 0 };
	const struct cw_option options[] = {
		{ "at", "TIME", "around 03:12, say, or 2026-01-31T03:12:40", .value = &at },
		{ "since", "AGE", "in the last 10m, say, or 2d (" DEFAULT_AGE ")",
		  .value = &since },
		CW_OPTION_OUTPUT(&format),
		CW_OPTION_SOCKET(&history.socket),
		CW_OPTION_DATA_DIR(&history.typed_dir),
		{ 0 },
	};
	const struct cw_usage usage = {
		.synopsis = "why [OPTION]... NAME",
		.summary = "Says where a workload's time on its exclusive CPUs went: the worst "
			   "cause first,\n"
			   "with names and the cure. NAME is its pod or its name, or more of\n"
			   "NAMESPACE/POD/NAME. Times are in UTC.",
		.examples = "  sudo cpuwarden why shop/db-0 --at 03:12\n"
			    "  sudo cpuwarden why unit/redis-server --since 10m -o json\n",
		.tables = (const struct cw_option *const[]){ options, NULL },
	};
	int first = cw_options_parse(&usage, argc, argv);
	uint64_t now = cw_clock_read(CLOCK_REALTIME);
	json_auto_t *answer = NULL;
	struct cw_error error;
	bool wants_json;

	if (first <= 0)
		return CW_OPTIONS_EXIT(first);
	if (cw_options_wants_json(format, &wants_json) < 0)
		return CW_EXIT_USAGE;
	if (read_question(&question, argv + first, at, since, now, &error) < 0) {
		cw_log_error("%s", error.message);
		return CW_EXIT_USAGE;
	}
	if (inquire(&history, &question, now, &answer, &error) < 0) {
		cw_log_error("%s", error.message);
		return CW_EXIT_FAILURE;
	}
	if (wants_json)
		cw_client_print_json(answer);
	else
		print(answer);
	return CW_EXIT_OK;
}
