#include "support/scratch.h"

#include "base/cleanup.h"
#include "base/json.h"
#include "report/history.h"

static void add(struct cw_history *history, int from, int count, enum cw_history_shelf shelf)
{
	for (int n = from; n < from + count; n++) {
		json_auto_t *event = json_pack("{si}", "n", n);

		cw_history_add(history, event, shelf);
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
	CW_AUTO(cw_history_free) struct cw_history *history = cw_history_new();
	json_auto_t *newest = NULL, *later = NULL;

	add(history, 1, 5, CW_HISTORY_NOTABLE);
	newest = cw_history_page(history, 0, 2);
	assert_int_equal(nth(newest, 0), 4);
	add(history, 6, 1, CW_HISTORY_NOISE);
	later = cw_history_page(history, number(newest, "cursor"), -1);
	assert_int_equal(json_array_size(cw_json_at(later, "events")), 1);
	assert_int_equal(nth(later, 0), 6);
	assert_int_equal(number(later, "missed"), 0);
}

static void test_a_flood_spares_the_rest_and_its_losses_are_told(CW_UNUSED void **state)
{
	CW_AUTO(cw_history_free) struct cw_history *history = cw_history_new();
	json_auto_t *start = cw_history_page(history, 0, -1);
	json_int_t cursor = number(start, "cursor"), missed = 0, first = 0;
	size_t count = 0;

	add(history, 1, 1, CW_HISTORY_NOTABLE);
	add(history, 2, CW_HISTORY_ROOM + 100, CW_HISTORY_NOISE);
	for (bool more = true; more;) {
		json_auto_t *page = cw_history_page(history, cursor, -1);

		first = first ?: nth(page, 0);
		count += json_array_size(cw_json_at(page, "events"));
		missed += number(page, "missed");
		cursor = number(page, "cursor");
		more = json_is_true(cw_json_at(page, "more"));
	}
	assert_int_equal(first, 1);
	assert_int_equal(count, 1 + CW_HISTORY_ROOM);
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
