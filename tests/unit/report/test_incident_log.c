#include "support/scratch.h"

#include <fcntl.h>

#include "cpuwarden/base/file.h"
#include "cpuwarden/base/log.h"
#include "cpuwarden/report/incident_log.h"

#define WANTED .wanted = { { 0xc } }
#define THREAD .tid = 7, .command = "db"

static void test_each_incident_in_words(CW_UNUSED void **state)
{
	static const struct {
		struct cw_incident incident;
		const char *text;
	} rows[] = {
		{ { CW_KIND_DRIFT, WANTED, .found = { { 0xf } }, .writer = 9,
		    .duration_ns = 41999 },
		  "cpuset was '0-3', not 2-3 (by pid 9); repaired in 41 µs" },
		{ { CW_KIND_DRIFT, CW_OUTCOME_FAILED, WANTED, .detail = "Permission denied" },
		  "cpuset was '', not 2-3; repair failed: Permission denied" },
		{ { CW_KIND_RESERVED_CPU, WANTED, THREAD, .cpu = 0, .detail = "wrote the cpuset" },
		  "thread 7 (db) ran on CPU 0, outside 2-3; repaired in 0 µs: wrote the cpuset" },
		{ { CW_KIND_FOREIGN_CPU, WANTED, THREAD, .cpu = -1, .found = { { 0x1c } } },
		  "thread 7 (db) could run on 2-4, outside 2-3; repaired in 0 µs" },
		{ { CW_KIND_ESCAPE, CW_OUTCOME_REPORTED, THREAD, .detail = "PID 1 moved it" },
		  "thread 7 (db) left its cgroup; not repaired: PID 1 moved it" },
		{ { CW_KIND_ESCAPE, .tid = 7, .command = "%n\n\033[2J" },
		  "thread 7 (%n\\x0a\\x1b[2J) left its cgroup; repaired in 0 µs" },
		{ { CW_KIND_CONFLICT, CW_OUTCOME_REPORTED, .writer = 9, .detail = "slowed" },
		  "something keeps undoing its placement (by pid 9); slowed" },
		{ { CW_KIND_RESERVED_REQUEST, CW_OUTCOME_REPORTED, THREAD, .detail = "inherited" },
		  "thread 7 (db) asks only for reserved CPUs; inherited" },
		{ { CW_KIND_REFUSAL, CW_OUTCOME_REPORTED, .detail = "Infeasible: no" },
		  "Infeasible: no" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		char text[256];

		cw_incident_describe(&rows[i].incident, text, sizeof(text));
		assert_string_equal(text, rows[i].text);
	}
}

static void test_what_does_not_fit_is_cut(CW_UNUSED void **state)
{
	char text[12];

	memset(text, 'x', sizeof(text));
	cw_incident_describe(&(struct cw_incident){ CW_KIND_DRIFT, WANTED }, text, sizeof(text));
	assert_non_null(cw_text_after(text, "cpuset was"));
	assert_non_null(memchr(text, '\0', sizeof(text)));
}

/* Returns what logging the incident `times` over writes. */
static char *capture(struct cw_incident_log *log, const struct cw_incident *incident, int times)
{
	CW_AUTO_CLOSE int fd = open("log", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	char *text = NULL;

	cw_log_divert(fd);
	while (times-- > 0)
		cw_incident_log(log, incident);
	cw_log_divert(STDERR_FILENO);
	assert_int_equal(cw_file_read(AT_FDCWD, "log", 1024 * 1024, &text, NULL), 0);
	return text;
}

static void test_a_name_cannot_forge_a_line(CW_UNUSED void **state)
{
	const struct cw_incident incident = {
		CW_KIND_ESCAPE,
		.container = { .namespace = "n", .pod = "p", .name = "a\ncpuwarden: ready" },
	};
	CW_AUTO_FREE char *text = capture(&(struct cw_incident_log){ 0 }, &incident, 1);

	assert_string_equal(text, "cpuwarden: escape: n/p/a\\x0acpuwarden: ready: left its cgroup; "
				  "repaired in 0 µs\n");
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
	free(capture(&log, &incident, 3));
	log.rate = (struct cw_rate){ 0 };
	later = capture(&log, &incident, 1);
	assert_mentions(later, "warning: 3 incidents came too fast");
	assert_int_equal(log.suppressed, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_incident_in_words),
		cmocka_unit_test(test_what_does_not_fit_is_cut),
		scratch_test(test_a_name_cannot_forge_a_line),
		scratch_test(test_a_flood_is_counted_and_not_logged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
