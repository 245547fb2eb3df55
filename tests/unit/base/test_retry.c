#include "support/scratch.h"

#include "base/clock.h"
#include "base/events.h"
#include "base/retry.h"

static CW_CALLBACK(count, attempts)
{
	++*(int *)attempts;
}

static void test_a_row_of_failures_is_news_once_and_backs_off(CW_UNUSED void **state)
{
	struct event_base *base = event_base_new();
	struct cw_retry retry;
	int attempts = 0;

	assert_int_equal(cw_retry_init(&retry, base, CW_BACKOFF(1000, 8000), count, &attempts), 0);
	assert_true(cw_retry_failed(&retry));
	/* One attempt is due, and a second failure neither adds one nor delays it. */
	assert_false(cw_retry_failed(&retry));
	assert_int_equal(retry.backoff.last_ns, 1000);
	(void)event_base_dispatch(base);
	assert_int_equal(attempts, 1);

	assert_false(cw_retry_failed(&retry));
	assert_int_equal(retry.backoff.last_ns, 2000);
	cw_retry_cancel(&retry);
	assert_true(cw_retry_succeeded(&retry));
	assert_false(cw_retry_succeeded(&retry));
	assert_true(cw_retry_failed(&retry));
	assert_int_equal(retry.backoff.last_ns, 1000);
	cw_retry_clear(&retry);
	event_base_free(base);
}

static void test_now_overtakes_the_back_off(CW_UNUSED void **state)
{
	const struct cw_backoff hour = CW_BACKOFF(3600 * CW_SECOND, 3600 * CW_SECOND);
	struct event_base *base = event_base_new();
	struct cw_retry retry;
	int attempts = 0;

	assert_int_equal(cw_retry_init(&retry, base, hour, count, &attempts), 0);
	cw_retry_later(&retry);
	cw_retry_now(&retry);
	(void)event_base_loop(base, EVLOOP_NONBLOCK);
	assert_int_equal(attempts, 1);
	assert_false(cw_retry_is_due(&retry));
	cw_retry_clear(&retry);
	event_base_free(base);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_row_of_failures_is_news_once_and_backs_off),
		cmocka_unit_test(test_now_overtakes_the_back_off),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
