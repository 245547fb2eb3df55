#include "support/scratch.h"

#include "base/cleanup.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/status.h"
#include "support/status.h"

static char *print(const json_t *status)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cw_status_print(out, status);
	assert_int_equal(fclose(out), 0);
	return text;
}

static void test_a_node_with_no_containers(CW_UNUSED void **state)
{
	json_auto_t *status = status_with(NULL);
	CW_AUTO_FREE char *text = print(status);

	assert_string_equal(text, "Policy      static, allocated by kubelet, observing\n"
				  "Reserved    0\n"
				  "Shared      none\n"
				  "Exclusive   1-3\n"
				  "Shields     irq (3 unmovable) (irqbalance is running)\n"
				  "Violations  drift 4, reserved_cpu 3, foreign_cpu 2, escape 1\n"
				  "Repairs     drift 4, reserved_cpu 0, foreign_cpu 0, escape 0\n"
				  "\nNo containers.\n");
}

static void test_names_stay_in_their_column(CW_UNUSED void **state)
{
	static const struct {
		const char *name, *title, *cell;
	} rows[] = {
		{ "caf\u00e9", "CONTAINER", "caf\u00e9     " },
		{ "\u6570\u636e", "CONTAINER", "\u6570\u636e     " }, /* two columns each */
		{ "a\u202e", "CONTAINER    ", "a\\xe2\\x80\\xae" },   /* would reverse the line */
		{ "\"%s\" \\", "CONTAINER", "\"%s\" \\   " },
		{ "a\nb\033[2J", "CONTAINER    ", "a\\x0ab\\x1b[2J" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		json_auto_t *status = status_with(rows[i].name);
		const json_t *container = json_array_get(cw_json_at(status, "containers"), 0);
		CW_AUTO_FREE char *text = print(status);
		char table[256];

		snprintf(table, sizeof(table),
			 "\n\nNAMESPACE  POD   %s  QOS         PLACEMENT  CPUS\n"
			 "shop       db-0  %s  Guaranteed  exclusive  1-3\n",
			 rows[i].title, rows[i].cell);
		assert_mentions(text, table);
		assert_string_equal(cw_json_text(container, "name"), rows[i].name);
	}
}

static void test_it_says_why_a_container_shares_and_what_waits(CW_UNUSED void **state)
{
	json_auto_t *status = status_with("main");
	json_t *containers = cw_json_at(status, "containers");
	json_t *sharer = json_deep_copy(json_array_get(containers, 0));
	CW_AUTO_FREE char *text = NULL;

	assert_int_equal(json_object_set_new(sharer, "reason", json_string("no limit")), 0);
	assert_int_equal(json_array_append_new(containers, sharer), 0);
	assert_int_equal(
		json_object_update_new(status, json_pack("{ss ss}", "reserved_waiting", "2",
							 "bad_settings", "of a typo")),
		0);
	text = print(status);
	assert_mentions(text, "Settings    the last good ones, because of a typo\nReserved    0\n"
			      "Waiting     2, to be reserved when");
	assert_mentions(text, "CPUS  WHY IT SHARES\nshop");
	assert_mentions(text, "exclusive  1-3\nshop");
	assert_mentions(text, "exclusive  1-3   no limit\n");
}

static void test_it_leads_with_what_is_wrong(CW_UNUSED void **state)
{
	static const struct {
		const char *conditions, *problem, *start;
	} rows[] = {
		{ "[]", NULL, "Policy " },
		{ "[{'type':'Placed','status':true},{'type':'Alone','status':null}]", NULL,
		  "Policy " },
		{ "[]", "no unit",
		  "Problems    unit/a: no unit\n            unit/b: no unit\n\nPolicy" },
		{ ("[{'type':'FromStart','status':false,'message':'x'},"
		   "{'type':'Alone','status':false,'message':'y'}]"),
		  NULL,
		  ("Problems    unit/a is not alone: y (and 1 more likewise)\n"
		   "            unit/a is placed late: x (and 1 more likewise)\n\nPolicy") },
		{ ("[{'type':'Placed','status':false,'message':'x'},"
		   "{'type':'Alone','status':false,'message':'y'}]"),
		  "x", "Problems    unit/a is not placed: x (and 1 more likewise)\n\nPolicy" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		json_auto_t *status = status_with(NULL), *conditions = NULL;
		CW_AUTO_FREE char *json = strdup(rows[i].conditions), *text = NULL;

		for (char *quote = json; (quote = strchr(quote, '\''));)
			*quote = '"';
		conditions = json_loads(json, 0, NULL);
		assert_int_equal(
			json_object_set_new(status, "pins",
					    json_pack("[{ss sO ss?} {ss sO ss?}]", "target",
						      "unit/a", "conditions", conditions, "problem",
						      rows[i].problem, "target", "unit/b",
						      "conditions", conditions, "problem",
						      rows[i].problem)),
			0);
		text = print(status);
		if (!cw_text_after(text, rows[i].start))
			fail_msg("row %zu gave %s", i, text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_node_with_no_containers),
		cmocka_unit_test(test_it_leads_with_what_is_wrong),
		cmocka_unit_test(test_names_stay_in_their_column),
		cmocka_unit_test(test_it_says_why_a_container_shares_and_what_waits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
