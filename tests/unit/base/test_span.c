#include "support/scratch.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/span.h"

/* 2026-03-01T10:00:30Z */
#define NOW (UINT64_C(1772359230) * CW_SECOND)

static void assert_time(uint64_t ns, const char *text)
{
	json_auto_t *time = cw_json_from_time(ns);

	assert_mentions(json_string_value(time), text);
}

static void test_times(CW_UNUSED void **state)
{
	static const char *const cases[][3] = {
		{ "03:12", "2026-03-01T03:11:55.0", "2026-03-01T03:13:05.0" },
		{ "3:12", "2026-03-01T03:11:55.0", "2026-03-01T03:13:05.0" },
		{ "03:12:40", "2026-03-01T03:12:35.0", "2026-03-01T03:12:46.0" },
		{ "23:00", "2026-02-28T22:59:55.0", "2026-02-28T23:01:05.0" },
		{ "10:00", "2026-03-01T09:59:55.0", "2026-03-01T10:00:30.0" },
		{ "11:00+02:00", "2026-03-01T08:59:55.0", "2026-03-01T09:01:05.0" },
		{ "23:00-1100", "2026-03-01T09:59:55.0", "2026-03-01T10:00:30.0" },
		{ "2026-01-31 03:12", "2026-01-31T03:11:55.0", "2026-01-31T03:13:05.0" },
		{ "2026-01-31 03:12:01 UTC", "2026-01-31T03:11:56.0", "2026-01-31T03:12:07.0" },
		{ "2026-01-31T03:12:01.123456Z", "2026-01-31T03:11:56.0", "2026-01-31T03:12:07.0" },
		{ "2026-02-01T00:30:00+01:00", "2026-01-31T23:29:55.0", "2026-01-31T23:30:06.0" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		struct cw_error error;
		struct cw_span span;

		assert_int_equal(
			cw_span_at(cases[i][0], NOW, &span, &(struct cw_error){ "" }, &error), 0);
		assert_time(span.from_ns, cases[i][1]);
		assert_time(span.until_ns, cases[i][2]);
	}
}

static void test_ages(CW_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "90s", "2026-03-01T09:59:00.0" },    { "1h30m", "2026-03-01T08:30:30.0" },
		{ "1.5s", "2026-03-01T10:00:28.5" },   { "2d", "2026-02-27T10:00:30.0" },
		{ "99999d", "1970-01-01T00:00:00.0" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		struct cw_error error;
		struct cw_span span;

		assert_int_equal(cw_span_since(cases[i][0], NOW, &span, &error), 0);
		assert_time(span.from_ns, cases[i][1]);
		assert_int_equal(span.until_ns, NOW);
	}
}

static void test_what_is_refused(CW_UNUSED void **state)
{
	static const char *const times[] = { "",
					     "3",
					     "25:00",
					     "03:12:",
					     "03:12 pm",
					     "2026-01-31",
					     "2026-02-30T03:12",
					     "1960-01-01T03:12" };
	static const char *const ages[] = { "", "10", "0s", "-5m", "d", "5 minutes", "9999999d" };
	struct cw_error error;
	struct cw_span span;

	for (size_t i = 0; i < CW_ARRAY_SIZE(times); i++) {
		assert_int_equal(cw_span_at(times[i], NOW, &span, &(struct cw_error){ "" }, &error),
				 -EINVAL);
		assert_mentions(error.message, "such as 03:12");
	}
	for (size_t i = 0; i < CW_ARRAY_SIZE(ages); i++)
		assert_int_equal(cw_span_since(ages[i], NOW, &span, &error), -EINVAL);
	assert_int_equal(
		cw_span_at("2026-03-01T10:01", NOW, &span, &(struct cw_error){ "" }, &error),
		-EINVAL);
	assert_mentions(error.message, "still to come");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_times),
		cmocka_unit_test(test_ages),
		cmocka_unit_test(test_what_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
