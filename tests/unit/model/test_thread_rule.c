#include "support/scratch.h"

#include "model/thread_rule.h"

static void test_rules_have_one_spelling(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "rx-*=own,fifo:80", "rx-*=own,fifo:80" },
		{ " rx-* = own , fifo:080 \r\n*=rest;\n", "rx-*=own,fifo:80; *=rest" },
		{ "GC Thread#?=5,2,3;;log=mixed", "GC Thread#?=2-3,5; log=mixed" },
		{ "a=2,4,fifo:1; b=any", "a=2,4,fifo:1; b=any" },
		{ "fifteen-letters*=own", "fifteen-letters*=own" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		char text[CW_THREAD_RULES_SIZE] = "";

		assert_int_equal(cw_thread_rules_append(text, rows[i][0], &(struct cw_error){ "" }),
				 0);
		assert_string_equal(text, rows[i][1]);
	}
}

#define FOUR(rule) rule rule rule rule

static void test_a_bad_rule_gets_its_cause_and_changes_nothing(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "rx", "cannot be 'rx': a rule is PATTERN=WHERE" },
		{ "=own", "no pattern" },
		{ " ; ", "is empty" },
		{ "a=", "its place must be" },
		{ "b=own; a=near", "cannot be 'a=near': its place must be" },
		{ "a=3-2", "its place must be" },
		{ "a=1024", "its place must be" },
		{ "a=own,fifo:0", "N from 1 to 98" },
		{ "a=own,fifo:99", "N from 1 to 98" },
		{ "a=own,fifo:8x", "N from 1 to 98" },
		{ "a=own,rr:8", "only fifo:N" },
		{ "a=mixed,fifo:8", "only on the workload's own CPUs" },
		{ "a=own *=rest", "a semicolon separates" },
		{ "*=rest; a=own", "must come last" },
		{ "sixteen--letters=own", "first 15 bytes" },
		{ "a\033[2J=own", "not printable" },
		{ FOUR(FOUR("a=own;")), "more than 16 rules" },
		{ FOUR("a-long-pattern*=own,fifo:80;") FOUR("a-long-pattern*=own,fifo:80;"),
		  "more than 220 bytes" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		char text[CW_THREAD_RULES_SIZE] = "first=own";
		struct cw_error error;

		assert_int_equal(cw_thread_rules_append(text, rows[i][0], &error), -EINVAL);
		if (!strstr(error.message, rows[i][1]))
			fail_msg("%s: %s", rows[i][0], error.message);
		assert_string_equal(text, "first=own");
	}
}

static void test_the_first_rule_that_fits_wins(CW_UNUSED void **state)
{
	struct cw_thread_rules rules;

	cw_thread_rules_parse("rx-9=any; rx-[0-9]=own; *=rest", &rules);
	assert_null(cw_thread_rule_for(&rules, "rx-9"));
	assert_int_equal(cw_thread_rule_for(&rules, "rx-1")->where, CW_WHERE_OWN);
	assert_int_equal(cw_thread_rule_for(&rules, "rx-10")->where, CW_WHERE_REST);
	assert_int_equal(cw_thread_rule_for(&rules, ".a/b")->where, CW_WHERE_REST);
}

static void test_lists_and_the_rest_keep_cpus_back(CW_UNUSED void **state)
{
	static const struct {
		const char *rules;
		int capacity;
	} rows[] = { { "a=own", 4 },
		     { "a=own; *=rest", 3 },
		     { "a=own; b=0-1,9; *=rest", 1 },
		     { "b=0-3; *=rest", 0 } };
	const struct cw_cpuset own = cw_cpuset_of_word(0xf);
	struct cw_thread_rules rules;

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		cw_thread_rules_parse(rows[i].rules, &rules);
		assert_int_equal(cw_thread_rules_capacity(&rules, &own), rows[i].capacity);
	}
}

static void test_only_qemus_names_are_vcpus(CW_UNUSED void **state)
{
	assert_int_equal(cw_vcpu_of_thread("CPU 0/KVM"), 0);
	assert_int_equal(cw_vcpu_of_thread("CPU 127/TCG"), 127);
	assert_int_equal(cw_vcpu_of_thread("CPU /KVM"), -1);
	assert_int_equal(cw_vcpu_of_thread("CPU 3"), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_rules_have_one_spelling),
		cmocka_unit_test(test_a_bad_rule_gets_its_cause_and_changes_nothing),
		cmocka_unit_test(test_the_first_rule_that_fits_wins),
		cmocka_unit_test(test_lists_and_the_rest_keep_cpus_back),
		cmocka_unit_test(test_only_qemus_names_are_vcpus),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
