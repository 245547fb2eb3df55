#include "support/scratch.h"

#include "base/json.h"
#include "report/account.h"
#include "report/segments.h"
#include "report/stamp.h"

#define EPOCH (UINT64_C(1772359200) * CW_SECOND)

static json_t *records;
static size_t bytes;
static uint64_t now;

static void keep(CW_UNUSED void *context, const json_t *record)
{
	const struct cw_stamp stamp = { "1a2b3c4d", EPOCH / CW_MICROSECOND };

	cw_stamp_put((json_t *)record, &stamp);
	bytes += json_dumpb(record, NULL, 0, CW_JSON_LINE) + 1;
	(void)json_array_append(records, (json_t *)record);
}

static struct cw_account begin(void)
{
	static char owner[] = "uid\0production\0postgres-7d9f8c6b5-x2x7q\0main";

	json_decref(records);
	records = json_array();
	bytes = 0;
	now = 1000 * CW_SECOND;
	return (struct cw_account){ owner, .write = keep };
}

/* Each second is `step`. */
static void pass(struct cw_account *account, int seconds, struct cw_period step, int cpu,
		 unsigned int owners)
{
	const struct cw_cpuset cpus = { { UINT64_C(1) << cpu } };

	while (seconds--) {
		now += CW_SECOND;
		step.length_ns = CW_SECOND;
		step.until_ns = EPOCH + now;
		cw_account_add(account, &step, &cpus, owners, now);
	}
}

static const struct cw_period quiet = { .lost_ns[CW_LOSS_TICK] = CW_MILLISECOND };

static void assert_record(size_t index, int seconds, const char *loss, int milliseconds)
{
	const json_t *record = json_array_get(records, index);

	assert_int_equal(cw_record_ns(record, "length"), seconds * CW_SECOND);
	assert_int_equal(cw_record_ns(cw_json_at(record, "lost"), loss),
			 milliseconds * CW_MILLISECOND);
}

static void test_a_quiet_owner_has_a_record_a_minute(CW_UNUSED void **state)
{
	struct cw_account account = begin();

	pass(&account, 130, quiet, 2, 1);
	assert_int_equal(json_array_size(records), 2);
	cw_account_settle(&account);
	cw_account_settle(&account);
	assert_int_equal(json_array_size(records), 3);
	assert_record(1, 60, "tick", 60);
	assert_record(2, 10, "tick", 10);
}

static void test_a_stall_is_written_at_once_and_apart(CW_UNUSED void **state)
{
	struct cw_account account = begin();

	pass(&account, 20, quiet, 2, 1);
	pass(&account, 1, (struct cw_period){ .lost_ns[CW_LOSS_HOST] = 50 * CW_MILLISECOND }, 2, 1);
	assert_int_equal(json_array_size(records), 2);
	assert_record(0, 20, "host", 0);
	assert_record(1, 1, "host", 50);
}

static void test_the_end_of_a_long_loss_is_still_marked(CW_UNUSED void **state)
{
	struct cw_account account = begin();
	const json_t *last;

	pass(&account, 300, (struct cw_period){ .lost_ns[CW_LOSS_HOST] = CW_SECOND / 2 }, 2, 64);
	pass(&account, 5, quiet, 2, 64);
	cw_account_settle(&account);
	last = json_array_get(records, json_array_size(records) - 1);
	assert_int_equal(cw_record_ns(last, "length"), 5 * CW_SECOND);
}

static void test_other_cpus_begin_another_record(CW_UNUSED void **state)
{
	struct cw_account account = begin();

	pass(&account, 3, quiet, 2, 1);
	pass(&account, 4, quiet, 5, 1);
	cw_account_settle(&account);
	assert_string_equal(cw_json_text(json_array_get(records, 0), "cpus"), "2");
	assert_string_equal(cw_json_text(json_array_get(records, 1), "cpus"), "5");
	assert_record(1, 4, "tick", 4);
}

static void test_the_longest_stall_is_forgotten_after_five_minutes(CW_UNUSED void **state)
{
	struct cw_account account = begin();

	pass(&account, 1, (struct cw_period){ .longest_ns = 50 }, 2, 1);
	pass(&account, 300, (struct cw_period){ .longest_ns = 7 }, 2, 1);
	assert_int_equal(account.totals.longest_ns, 50);
	pass(&account, 60, quiet, 2, 1);
	assert_int_equal(account.totals.longest_ns, 7);
	/* As after a suspend. */
	now += 3600 * CW_SECOND;
	pass(&account, 1, quiet, 2, 1);
	assert_int_equal(account.totals.longest_ns, 0);
	cw_account_settle(&account);
}

static void add_sources(struct cw_period *step, int count)
{
	for (int i = 0; i < count; i++) {
		CW_AUTO(cw_source_clear)
		struct cw_source source = { CW_LOSS_KERNEL, .workload = json_sprintf("%060d", i),
					    .count = 1,
					    .lost_ns = (uint64_t)(i + 1) * CW_MILLISECOND };

		cw_period_add_source(step, &source);
	}
}

static void test_a_record_keeps_the_worst_sources_and_one_of_each_kind(CW_UNUSED void **state)
{
	CW_AUTO(cw_period_clear) struct cw_period step = { 0 };
	struct cw_account account = begin();
	const json_t *sources;

	cw_period_add_source(&step,
			     &(struct cw_source){ CW_LOSS_IPIS, .count = 1, .lost_ns = 400 });
	add_sources(&step, 100);
	pass(&account, 10, step, 2, 1);
	cw_account_settle(&account);
	sources = cw_json_at(json_array_get(records, 0), "sources");
	assert_int_equal(cw_record_ns(json_array_get(sources, 0), "lost"), CW_SECOND);
	assert_string_equal(cw_json_text(json_array_get(sources, 1), "kind"), "ipis");
	assert_int_equal(cw_record_ns(json_array_get(sources, 1), "lost"), 4000);
}

static void test_4096_sharers_write_no_more_than_one(CW_UNUSED void **state)
{
	static struct cw_account accounts[4096];
	struct cw_rate common = { 0 };

	for (size_t i = 0; i < CW_ARRAY_SIZE(accounts); i++) {
		accounts[i] = begin();
		accounts[i].common_rate = &common;
	}
	for (int second = 0; second < 60; second++, now += CW_SECOND)
		for (size_t i = 0; i < CW_ARRAY_SIZE(accounts); i++, now -= CW_SECOND)
			pass(&accounts[i], 1,
			     (struct cw_period){ .lost_ns[CW_LOSS_HOST] = CW_SECOND / 2 }, 2, 4096);
	assert_in_range(json_array_size(records), 256, 256 + 20);
}

/* Each owner's losses change every second, and it has a named intruder in each. */
static void test_a_day_of_a_busy_node_fits_and_loses_no_time(CW_UNUSED void **state)
{
	static const unsigned int nodes[] = { 1, 8, 100 };
	const struct cw_sample sample = { .length_ns = 3 * CW_MILLISECOND,
					  .tid = 1234567,
					  .cpu = 100,
					  .loss = CW_LOSS_KERNEL,
					  .command = "kworker/100:1H" };

	for (size_t i = 0; i < CW_ARRAY_SIZE(nodes); i++) {
		struct cw_account account = begin();
		CW_AUTO(cw_period_clear)
		struct cw_period step = { .longest_ns = sample.length_ns,
					  .longest_time_ns = EPOCH };
		uint64_t total = 0;
		const json_t *each;
		size_t j;

		cw_period_add_sample(&step, &sample, NULL, EPOCH);
		add_sources(&step, 16);
		step.lost_ns[CW_LOSS_TICK] = step.lost_ns[CW_LOSS_SOFTIRQS] =
			step.lost_ns[CW_LOSS_IPIS] = CW_MILLISECOND;
		for (int second = 0; second < 86400; second++) {
			step.lost_ns[CW_LOSS_KERNEL] = (second % 2 ? 30 : 10) * CW_MILLISECOND;
			pass(&account, 1, step, 2, nodes[i]);
		}
		cw_account_settle(&account);
		json_array_foreach(records, j, each)
			total += cw_record_ns(cw_json_at(each, "lost"), "kernel");
		assert_int_equal(total, 20 * CW_MILLISECOND * 86400);
		assert_in_range(bytes * nodes[i], 1, (CW_MAX_SEGMENTS - 1) * CW_SEGMENT_SIZE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_quiet_owner_has_a_record_a_minute),
		cmocka_unit_test(test_a_stall_is_written_at_once_and_apart),
		cmocka_unit_test(test_the_end_of_a_long_loss_is_still_marked),
		cmocka_unit_test(test_other_cpus_begin_another_record),
		cmocka_unit_test(test_the_longest_stall_is_forgotten_after_five_minutes),
		cmocka_unit_test(test_a_record_keeps_the_worst_sources_and_one_of_each_kind),
		cmocka_unit_test(test_4096_sharers_write_no_more_than_one),
		cmocka_unit_test(test_a_day_of_a_busy_node_fits_and_loses_no_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
