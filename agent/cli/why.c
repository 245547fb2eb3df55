#include <string.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/json.h"
#include "base/log.h"
#include "cli/history_client.h"
#include "cli/why_text.h"
#include "report/diagnosis.h"
#include "report/why.h"

#define DEFAULT_AGE "1h"

/* `open` has the records that the agent has not yet written to these segments. */
static int read_periods(struct cw_timeline *timeline, struct cw_segments *segments,
			const json_t *open, struct cw_why *question, struct cw_error *error)
{
	int r = cw_history_read(timeline, segments, cw_why_take_period, question, error);
	json_t *each;
	size_t i;

	json_array_foreach(open, i, each)
		if (cw_timeline_admit(timeline, each))
			cw_why_take_open_period(question, each);
	return r;
}

/* Owners are searched first, so that no sharer makes an owner's name ambiguous or joins its pod. */
static int read_history(struct cw_history_client *history, struct cw_timeline *timeline,
			struct cw_why *question, struct cw_error *error)
{
	CW_AUTO(cw_segments_close) struct cw_segments losses = { 0 }, waits = { 0 }, events = { 0 };
	CW_AUTO(cw_why_clear) struct cw_why of_sharers = *question;
	json_auto_t *reply = NULL;
	int r;

	cw_history_locate(history, &reply);
	r = cw_history_check(history, error);
	r = r ?: cw_segments_open(&losses, history->data_dir, CW_STREAM_LOSSES, error);
	r = r ?: cw_segments_open(&events, history->data_dir, CW_STREAM_EVENTS, error);
	r = r ?: read_periods(timeline, &losses, cw_json_at(reply, "open"), question, error);
	if (r == 0 && !cw_why_has_match(question)) {
		r = cw_segments_open(&waits, history->data_dir, CW_STREAM_WAITS, error);
		r = r
			    ?: read_periods(timeline, &waits, cw_json_at(reply, "open_waits"),
					    &of_sharers, error);
		if (cw_why_has_match(&of_sharers)) {
			/* Keep the owners of that time: they explain why the shared pool shrank. */
			json_decref(
				CW_TAKE(of_sharers.intervals, json_incref(question->intervals)));
			of_sharers = CW_TAKE(*question, of_sharers);
		}
	}
	return r ?: cw_history_read(timeline, &events, cw_why_take_event, question, error);
}

static void diagnose(const struct cw_history_client *history, json_t *answer)
{
	json_auto_t *request = json_pack("{ss}", "command", "status"), *status = NULL;
	struct cw_audit audit = { .cpus = cw_diagnosis_cpus(answer) };
	struct cw_error error;

	if (history->typed_dir && !cw_history_has_agent(history)) {
		cw_diagnose(answer, NULL);
		return;
	}
	if (cw_history_has_agent(history) &&
	    cw_control_ask(history->socket, request, &status, &error) < 0)
		cw_log_warning("%s", error.message);
	(void)cw_host_enter(&error);
	audit.root = cw_host_root();
	audit.status = status;
	audit.scheduler = cw_kernel_scheduler_features();
	cw_diagnose(answer, &audit);
}

static int inquire(struct cw_history_client *history, struct cw_why *question, uint64_t now,
		   json_t **answer, struct cw_error *error)
{
	struct cw_timeline timeline = { question->span, now, cw_stamp_now(), .moves_times = true };
	int r;

	history->name = question->roster.name;
	r = read_history(history, &timeline, question, error);
	if (r < 0)
		return r;
	cw_history_warn_of_step(&timeline);
	r = cw_why_answer(question, answer, error);
	if (r == 0)
		diagnose(history, *answer);
	return r;
}

static int read_question(struct cw_why *question, char **operands, const char *at,
			 const char *since, uint64_t now, struct cw_error *error)
{
	struct cw_error note = { "" };
	int r;

	question->roster.name = operands[0];
	if (!operands[0] || operands[1])
		return cw_fail(error, -EINVAL, "name one workload; 'cpuwarden status' lists them");
	if (at && since)
		return cw_fail(error, -EINVAL, "give either --at or --since");
	if (!at)
		return cw_span_since(since ?: DEFAULT_AGE, now, &question->span, error);
	r = cw_span_at(at, now, &question->span, &note, error);
	if (*note.message)
		cw_log_warning("%s", note.message);
	return r;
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
		.summary =
			"Says what has held a workload up: the worst cause first, with its author\n"
			"and its cure. NAME is its pod or its name, or more of\n"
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
		cw_why_print(answer);
	return CW_EXIT_OK;
}
