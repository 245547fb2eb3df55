#include "support/scratch.h"

#include "base/cleanup.h"
#include "base/json.h"
#include "report/recent.h"

static void add(struct cw_recent *recent, int from, int count, enum cw_event_class class)
{
	for (int n = from; n < from + count; n++) {
		json_auto_t *event = json_pack("{si}", "n", n);

		cw_recent_add(recent, event, class);
	}
}

static json_int_t number(const json_t *page, const char *key)
{
	return json_integer_value(cw_json_at(page, key));
}

static json_int_t nth(const json_t *page, size_t index)
{
	return number(json_array_get(cw_json_at(page, "events"), index), "n");
}

static void test_a_cursor_gives_only_what_is_newer(CW_UNUSED void **state)
{
	CW_AUTO(cw_recent_free) struct cw_recent *recent = cw_recent_new();
	json_auto_t *newest = NULL, *later = NULL;

	add(recent, 1, 5, CW_EVENT_NOTABLE);
	newest = cw_recent_page(recent, 0, 2);
	assert_int_equal(nth(newest, 0), 4);
	add(recent, 6, 1, CW_EVENT_NOISE);
	later = cw_recent_page(recent, number(newest, "cursor"), -1);
	assert_int_equal(json_array_size(cw_json_at(later, "events")), 1);
	assert_int_equal(nth(later, 0), 6);
	assert_int_equal(number(later, "missed"), 0);
}

static void test_a_flood_spares_the_rest_and_its_losses_are_told(CW_UNUSED void **state)
{
	CW_AUTO(cw_recent_free) struct cw_recent *recent = cw_recent_new();
	json_auto_t *start = cw_recent_page(recent, 0, -1);
	json_int_t cursor = number(start, "cursor"), missed = 0, first = 0;
	size_t count = 0;

	add(recent, 1, 1, CW_EVENT_NOTABLE);
	add(recent, 2, CW_RECENT_ROOM + 100, CW_EVENT_NOISE);
	for (bool more = true; more;) {
		json_auto_t *page = cw_recent_page(recent, cursor, -1);

		first = first ?: nth(page, 0);
		count += json_array_size(cw_json_at(page, "events"));
		missed += number(page, "missed");
		cursor = number(page, "cursor");
		more = json_is_true(cw_json_at(page, "more"));
	}
	assert_int_equal(first, 1);
	assert_int_equal(count, 1 + CW_RECENT_ROOM);
	assert_int_equal(missed, 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_cursor_gives_only_what_is_newer),
		cmocka_unit_test(test_a_flood_spares_the_rest_and_its_losses_are_told),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
