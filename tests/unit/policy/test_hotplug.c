#include "support/scenario.h"

#include "base/cleanup.h"

static int change(struct cw_ledger *ledger, const char *settings)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *model = NULL;
	struct cw_error error;

	assert_int_equal(scenario_ledger(ONE_NODE, settings, &model, &error), 0);
	return cw_ledger_set_topology(ledger, cw_ledger_topology(model), &error);
}

static void assignments_keep_what_is_online(CW_UNUSED void **state)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;

	assert_int_equal(scenario_ledger(ONE_NODE, "reserve=2", &ledger, &(struct cw_error){ "" }),
			 0);
	scenario_step(ledger, "admit a main=2", "main=2-3");
	scenario_step(ledger, "admit b main=2", "main=4-5");

	assert_int_equal(change(ledger, "reserved=0 offline=1,3-5"), 0);
	scenario_step(ledger, "reserved", "0");
	scenario_step(ledger, "shared", "0,6-7");
	assert_null(cw_ledger_find(ledger, "b", "main"));
	scenario_step(ledger, "resize a main=2", "main=2,6");
	scenario_step(ledger, "admit c main=2", "UnexpectedAdmissionError");

	assert_int_equal(change(ledger, "reserved=0"), 0);
	scenario_step(ledger, "reserved", "0-1");
	scenario_step(ledger, "admit c main=4", "main=3-5,7");
}

static void losing_every_reserved_cpu_changes_nothing(CW_UNUSED void **state)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;

	assert_int_equal(scenario_ledger(ONE_NODE, "reserved=7", &ledger, &(struct cw_error){ "" }),
			 0);
	assert_int_equal(change(ledger, "reserved=0 offline=7"), -EINVAL);
	scenario_step(ledger, "shared", "0-7");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(assignments_keep_what_is_online),
		cmocka_unit_test(losing_every_reserved_cpu_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
