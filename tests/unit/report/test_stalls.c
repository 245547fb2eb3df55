#include "support/apiserver.h"

#include "base/clock.h"
#include "base/json.h"
#include "report/diagnosis.h"
#include "report/stalls.h"

#define HOUR_NS (3600 * CW_SECOND)
#define START_NS (500000 * HOUR_NS)

/* A second as the history would have it, with times in microseconds. */
#define TICK "{'kind':'tick','function':'tick_nohz_handler','lost':9000,'delayed':9000}"
#define GZIP "{'kind':'host','command':'gzip','workload':'cron.service','lost':5000,'delayed':5000}"
#define SSHD "{'kind':'host','command':'sshd','workload':'ssh.service','lost':7000,'delayed':7000}"

static const struct {
	const char *record;
	enum cw_loss loss;
	uint64_t length_us;
	const char *author;
} seconds[] = {
	/* Many short stretches add up to more, and are no cause of a long stall. */
	{ "{'longest':5000,'delayed':{'tick':9000,'host':12000},'sources':[" TICK "," SSHD "," GZIP
	  "],"
	  "'stints':{'host':{'length':5000,'command':'gzip'}}}",
	  CW_LOSS_HOST, 5000, "cron.service (gzip)" },
	{ "{'longest':5000,'delayed':{'tick':9000,'host':5000},'sources':[" TICK "," GZIP "],"
	  "'stints':{'host':{'length':5000,'command':'gzip'}}}",
	  CW_LOSS_HOST, 5000, "cron.service (gzip)" },
	/* An intruder on an idle CPU holds nobody up. */
	{ "{'longest':1500,'delayed':{'tick':9000},'sources':[" TICK "],"
	  "'stints':{'host':{'length':80000},'tick':{'length':1500}}}",
	  CW_LOSS_TICK, 1500, "tick_nohz_handler" },
	{ "{'longest':0,'delayed':{},'stints':{'host':{'length':80000}}}", CW_LOSS_COUNT, 0, "" },
	{ "{'longest':900,'delayed':{'host':7000,'hypervisor':50000},'sources':[" SSHD "]}",
	  CW_LOSS_HOST, 900, "ssh.service (sshd)" },
	{ "{'longest':5000,'delayed':{'host':5000,'disk':522000},'stints':{'disk':{'length':522000}"
	  "},"
	  "'sources':[" GZIP ",{'kind':'disk','command':'nvme0n1','lost':1,'delayed':1}]}",
	  CW_LOSS_DISK, 522000, "nvme0n1" },
};

static struct cw_period period_from(const char *text)
{
	json_auto_t *record = json_from(text);
	struct cw_period period;

	(void)cw_period_from_json(record, &period);
	return period;
}

static void test_a_stall_goes_to_whoever_held_the_thread_up(CW_UNUSED void **state)
{
	for (size_t i = 0; i < CW_ARRAY_SIZE(seconds); i++) {
		CW_AUTO(cw_period_clear) struct cw_period period = period_from(seconds[i].record);
		const struct cw_stall stall = cw_stall_of(&period);

		assert_string_equal(cw_stall_author(&stall).message, seconds[i].author);
		assert_int_equal(stall.loss, seconds[i].loss);
		assert_int_equal(stall.length_ns, seconds[i].length_us * CW_MICROSECOND);
	}
}

static void test_a_stall_has_the_cure_that_why_gives(CW_UNUSED void **state)
{
	CW_AUTO(cw_period_clear) struct cw_period period = period_from(seconds[0].record);
	const struct cw_stall stall = cw_stall_of(&period);
	json_auto_t *answer = cw_stall_as_answer(&stall, &(struct cw_identity){ .pod = "db" },
						 &(struct cw_cpuset){ { 4 } });

	cw_diagnose(answer, NULL);
	assert_mentions(cw_json_text(json_array_get(cw_json_at(answer, "losses"), 0), "cure"),
			"if cron.service pins itself");
}

static bool add(json_t *day, int pod, int minute, int ms)
{
	struct cw_identity victim = { .namespace = "n", .name = "c" };
	json_auto_t *entry = NULL;

	snprintf(victim.pod, sizeof(victim.pod), "p%d", pod);
	entry = cw_stall_json(&(struct cw_stall){ .length_ns = ms * CW_MILLISECOND }, &victim,
			      START_NS + minute * (HOUR_NS / 60));
	return cw_stalls_add(day, entry);
}

static void assert_worst(json_t *day, int minute, const char *expected)
{
	json_auto_t *worst = cw_stalls_worst(day, START_NS + minute * (HOUR_NS / 60));
	struct cw_error text = { "" };
	const json_t *each;
	size_t i;

	json_array_foreach(worst, i, each)
		cw_error_format(&text, "%s %s:%lld", text.message, cw_json_text(each, "pod"),
				json_integer_value(cw_json_at(each, "microseconds")) / 1000);
	assert_string_equal(text.message, expected);
}

static void test_a_lesser_stall_shows_when_the_worst_is_a_day_old(CW_UNUSED void **state)
{
	json_auto_t *day = json_array();

	assert_true(add(day, 1, 0, 30));
	assert_true(add(day, 1, 10, 50));
	assert_false(add(day, 1, 20, 40));
	assert_true(add(day, 2, 30, 20));
	assert_true(add(day, 1, 90, 10));
	assert_worst(day, 100, " p1:50 p2:20");
	assert_worst(day, 24 * 60 + 11, " p2:20 p1:10");
	assert_worst(day, 26 * 60, "");
}

static void test_the_day_is_bounded_and_no_victim_is_crowded_out(CW_UNUSED void **state)
{
	json_auto_t *day = json_array(), *worst = NULL;

	(void)add(day, 99, 0, 1);
	for (int hour = 0; hour < 24; hour++)
		for (int pod = 0; pod < 15; pod++)
			(void)add(day, pod, 60 * hour, 100 + hour);
	assert_int_equal(json_array_size(day), 128);
	worst = cw_stalls_worst(day, START_NS + 23 * HOUR_NS);
	assert_string_equal(cw_json_text(json_array_get(worst, 15), "pod"), "p99");

	for (int pod = 100; pod < 400; pod++)
		(void)add(day, pod, 0, 5);
	json_decref(CW_TAKE(worst, cw_stalls_worst(day, START_NS)));
	assert_int_equal(json_array_size(worst), 16);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_stall_goes_to_whoever_held_the_thread_up),
		cmocka_unit_test(test_a_stall_has_the_cure_that_why_gives),
		cmocka_unit_test(test_a_lesser_stall_shows_when_the_worst_is_a_day_old),
		cmocka_unit_test(test_the_day_is_bounded_and_no_victim_is_crowded_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
