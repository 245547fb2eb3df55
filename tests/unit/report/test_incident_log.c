#include "support/scratch.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "report/incident.h"
#include "report/incident_log.h"

/* Returns what logging the incident `times` over writes, as soon as it has ended. */
static char *capture(struct cw_incident_log *log, const struct cw_incident *incident, int times)
{
	CW_AUTO_CLOSE int fd = open("log", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	json_auto_t *event = cw_incident_json(&(struct cw_incident_report){ .incident = incident });
	char *text = NULL;

	cw_log_divert(fd);
	while (times-- > 0)
		(void)cw_incident_log(log, event, incident->duration_ns);
	cw_incident_log_flush(log);
	cw_log_divert(STDERR_FILENO);
	assert_int_equal(cw_file_read(AT_FDCWD, "log", 1024 * 1024, &text, NULL), 0);
	return text;
}

static void test_a_name_cannot_forge_a_line(CW_UNUSED void **state)
{
	const struct cw_incident incident = {
		CW_KIND_ESCAPE,
		CW_OUTCOME_REPAIRED,
		.container = { .namespace = "n", .pod = "p", .name = "a\ncpuwarden: ready" },
	};
	CW_AUTO_FREE char *text = capture(&(struct cw_incident_log){ 0 }, &incident, 1);

	assert_string_equal(
		text, "cpuwarden: escape: n/p/a\\x0acpuwarden: ready: a thread left its cgroup "
		      "(writer unknown); repaired in 0 µs\n");
}

static void test_a_late_line_says_when(CW_UNUSED void **state)
{
	const struct cw_incident incident = { CW_KIND_INTRUSION, .duration_ns = CW_SECOND };
	CW_AUTO_FREE char *text = capture(&(struct cw_incident_log){ 0 }, &incident, 1);

	assert_mentions(text, "for 1000.0 ms (at 1970-01-01T00:00:00.000000Z)\n");
}

static void test_a_flood_is_counted_and_not_logged(CW_UNUSED void **state)
{
	const struct cw_incident incident = { .kind = CW_KIND_ESCAPE };
	struct cw_incident_log log = { 0 };
	CW_AUTO_FREE char *flood = capture(&log, &incident, 5000);
	CW_AUTO_FREE char *later = NULL;
	int lines = 0;

	/* A slow machine earns a few more than the burst. */
	for (const char *line = flood; (line = strstr(line, "escape: unknown: ")); line++)
		lines++;
	assert_in_range(lines, 100, 1000);

	log = (struct cw_incident_log){ .rate.paid_until = UINT64_MAX };
	later = capture(&log, &incident, 3);
	assert_mentions(later, "warning: 3 incidents came too fast");
	assert_int_equal(log.suppressed, 0);
}

static void test_json_lines_have_the_events_fields(CW_UNUSED void **state)
{
	const struct cw_incident incident = { CW_KIND_DRIFT, .container.name = "a\"\n\033[2J" };
	struct cw_incident_log log = { .suppressed = 2 };
	json_auto_t *event = NULL, *warning = NULL;
	CW_AUTO_FREE char *text = NULL;
	char *rest;

	cw_log_use_json(true);
	rest = text = capture(&log, &incident, 1);
	cw_log_use_json(false);
	assert_null(strchr(text, '\033'));
	event = json_loads(strsep(&rest, "\n"), 0, NULL);
	warning = json_loads(strsep(&rest, "\n"), 0, NULL);

	assert_string_equal(rest, "");
	assert_string_equal(cw_json_text(event, "level"), "info");
	assert_string_equal(cw_json_text(event, "time"), "1970-01-01T00:00:00.000000Z");
	assert_string_equal(cw_json_text(event, "container", "name"), incident.container.name);
	assert_string_equal(cw_json_text(warning, "level"), "warning");
	assert_mentions(cw_json_text(warning, "message"), "2 incidents came too fast");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_json_lines_have_the_events_fields),
		scratch_test(test_a_name_cannot_forge_a_line),
		scratch_test(test_a_late_line_says_when),
		scratch_test(test_a_flood_is_counted_and_not_logged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
