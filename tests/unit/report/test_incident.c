#include "support/scratch.h"

#include "base/json.h"
#include "report/incident.h"

#define WANTED .wanted = { { 0xc } }
#define THREAD .tid = 7, .command = "db"

static void test_each_incident_in_words(CW_UNUSED void **state)
{
	static const struct {
		struct cw_incident incident;
		const char *text;
	} rows[] = {
		{ { CW_KIND_DRIFT, CW_OUTCOME_REPAIRED, WANTED, .found = { { 0xf } }, .writer = 9,
		    .duration_ns = 41999 },
		  "cpuset was '0-3', not 2-3 (by pid 9, unknown, in cgroup unknown); repaired in "
		  "41 µs" },
		{ { CW_KIND_DRIFT, CW_OUTCOME_FAILED, WANTED, .detail = "Permission denied" },
		  "cpuset was '', not 2-3 (writer unknown); repair failed: Permission denied" },
		{ { CW_KIND_RESERVED_CPU, CW_OUTCOME_REPAIRED, WANTED, THREAD, .cpu = 0,
		    .detail = "wrote the cpuset" },
		  "thread 7 (db) ran on CPU 0, outside 2-3; repaired in 0 µs: wrote the cpuset" },
		{ { CW_KIND_FOREIGN_CPU, CW_OUTCOME_REPAIRED, WANTED, THREAD, .cpu = -1,
		    .found = { { 0x1c } } },
		  "thread 7 (db) could run on 2-4, outside 2-3; repaired in 0 µs" },
		{ { CW_KIND_ESCAPE, CW_OUTCOME_REPORTED, THREAD, .detail = "PID 1 moved it" },
		  "thread 7 (db) left its cgroup (writer unknown); not repaired: PID 1 moved it" },
		{ { CW_KIND_ESCAPE, CW_OUTCOME_REPAIRED, .tid = 7, .command = "%n\n\033[2J" },
		  "thread 7 (%n\\x0a\\x1b[2J) left its cgroup (writer unknown); repaired in 0 µs" },
		{ { CW_KIND_CONFLICT, CW_OUTCOME_REPORTED, .writer = 9, .detail = "slowed" },
		  "something keeps undoing its placement (by pid 9, unknown, in cgroup unknown); "
		  "slowed" },
		{ { CW_KIND_RESERVED_REQUEST, CW_OUTCOME_REPORTED, THREAD, .detail = "inherited" },
		  "thread 7 (db) asks only for reserved CPUs; inherited" },
		{ { CW_KIND_REFUSAL, CW_OUTCOME_REPORTED, .detail = "Infeasible: no" },
		  "Infeasible: no" },
		{ { CW_KIND_SHORT, CW_OUTCOME_REPORTED, WANTED, .detail = "offline" },
		  "has only CPUs 2-3; offline" },
		{ { CW_KIND_INTRUSION, CW_OUTCOME_REPORTED, THREAD, .intruder = CW_INTRUDER_KERNEL,
		    .cpu = 2, .duration_ns = 1540000 },
		  "thread 7 (db) of the kernel had CPU 2 for 1.5 ms" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		char text[256];

		cw_incident_describe(
			&(struct cw_incident_report){ &rows[i].incident,
						      .writer.pid = rows[i].incident.writer },
			text, sizeof(text));
		assert_string_equal(text, rows[i].text);
	}
}

static void test_every_kind_has_a_name_and_only_known_fields(CW_UNUSED void **state)
{
	for (enum cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
		const struct cw_incident incident = { .kind = kind, .detail = "why" };
		char text[256];

		assert_non_null(cw_kind_name(kind));
		cw_incident_describe(&(struct cw_incident_report){ .incident = &incident }, text,
				     sizeof(text));
		assert_null(strchr(text, '{'));
	}
}

static void test_what_does_not_fit_is_cut(CW_UNUSED void **state)
{
	char text[12];

	memset(text, 'x', sizeof(text));
	cw_incident_describe(
		&(struct cw_incident_report){
			.incident = &(struct cw_incident){ CW_KIND_DRIFT, WANTED } },
		text, sizeof(text));
	assert_non_null(cw_text_after(text, "cpuset was"));
	assert_non_null(memchr(text, '\0', sizeof(text)));
}

static void assert_event(const struct cw_incident_report *report, const char *expected)
{
	json_auto_t *event = cw_incident_json(report);
	CW_AUTO_FREE char *text = json_dumps(event, CW_JSON_LINE);

	for (char *quote = text; (quote = strchr(quote, '"'));)
		*quote = '`';
	assert_string_equal(text, expected);
}

static void test_a_stray_thread_names_intruder_and_victim(CW_UNUSED void **state)
{
	const struct cw_incident incident = {
		CW_KIND_FOREIGN_CPU,
		CW_OUTCOME_REPAIRED,
		WANTED,
		THREAD,
		.pid = 6,
		.cpu = 4,
		.found = { { 0xff } },
		.duration_ns = 250000,
		.container = { "1", "n", "p", "c" },
		.victim = { "2", "m", "q", "d" },
	};

	assert_event(&(struct cw_incident_report){ &incident, .time_ns = 86401000002999 },
		     "{`time`:`1970-01-02T00:00:01.000002Z`,`kind`:`foreign_cpu`,"
		     "`outcome`:`repaired`,`message`:`thread 7 (db) ran on CPU 4, outside 2-3; "
		     "repaired in 250 \\u00B5s; victim m/q/d`,"
		     "`container`:{`namespace`:`n`,`pod`:`p`,`name`:`c`,`pod_uid`:`1`},"
		     "`victim`:{`namespace`:`m`,`pod`:`q`,`name`:`d`,`pod_uid`:`2`},"
		     "`intruder`:{`class`:`container`,`namespace`:`n`,`pod`:`p`,`container`:`c`,"
		     "`pid`:6,`thread`:7,`command`:`db`},`cpu`:4,`before`:`0-7`,`after`:`2-3`,"
		     "`duration_seconds`:0.00025,`writer`:null}");
}

static void test_what_is_not_known_is_not_made_up(CW_UNUSED void **state)
{
	const struct cw_incident incident = { CW_KIND_ESCAPE, CW_OUTCOME_REPORTED, .cpu = -1 };

	assert_event(&(struct cw_incident_report){ .incident = &incident },
		     "{`time`:`1970-01-01T00:00:00.000000Z`,`kind`:`escape`,`outcome`:`reported`,"
		     "`message`:`a thread left its cgroup (writer unknown); not repaired: `,"
		     "`container`:null,`victim`:null,`intruder`:null,`cpu`:null,`before`:null,"
		     "`after`:null,`duration_seconds`:null,"
		     "`writer`:{`pid`:null,`command`:`unknown`,`cgroup`:`unknown`}}");
}

static void test_a_command_that_is_not_utf8_stays_text(CW_UNUSED void **state)
{
	const struct cw_incident incident = { CW_KIND_ESCAPE, .tid = 7, .command = "\xff\033[2J" };
	json_auto_t *event = cw_incident_json(
		&(struct cw_incident_report){ &incident, { 9, "a\"\nb", "/x" }, 0 });

	assert_string_equal(cw_json_text(event, "intruder", "command"), "\\xff\\x1b[2J");
	assert_string_equal(cw_json_text(event, "writer", "command"), "a\"\nb");
	assert_mentions(cw_json_text(event, "message"), "(by pid 9, a\"\\x0ab, in cgroup /x)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_incident_in_words),
		cmocka_unit_test(test_every_kind_has_a_name_and_only_known_fields),
		cmocka_unit_test(test_what_does_not_fit_is_cut),
		cmocka_unit_test(test_a_stray_thread_names_intruder_and_victim),
		cmocka_unit_test(test_what_is_not_known_is_not_made_up),
		cmocka_unit_test(test_a_command_that_is_not_utf8_stays_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
