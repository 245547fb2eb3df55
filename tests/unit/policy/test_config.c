#include "support/scenario.h"

#define TEN_NODES "pack:2 numa:5 core:2 pu:1"

struct startup {
	const char *machine;
	const char *settings;
	const char *complaint;
};

static void bad_settings_are_refused_with_a_cure(CW_UNUSED void **state)
{
	static const struct startup cases[] = {
		{ ONE_NODE, "policy=Static", "\"Static\": use none or static" },
		{ ONE_NODE, "topology=strict",
		  "none, best-effort, restricted or single-numa-node" },
		{ ONE_NODE, "scope=node", "use container or pod" },
		{ ONE_NODE, "full-cpus-only=false", "use full-pcpus-only, " },
		{ ONE_NODE, "full-pcpus-only=yes", "use true or false" },
		{ ONE_NODE, "prefer-numa-nodes", "use prefer-closest-numa-nodes or" },
		{ ONE_NODE, "max-allowable-numa-nodes=7", "at least 8" },
		{ ONE_NODE, "max-allowable-numa-nodes=9x", "a whole number" },
		{ ONE_NODE, "policy=none strict-cpu-reservation", "takes no options" },
		{ ONE_NODE, "", "needs a reserved CPU" },
		{ ONE_NODE, "reserve=8001m", "9 CPUs, and the machine has 8" },
		{ ONE_NODE, "reserved=6-9", "reserved CPUs 8-9 are not online" },
		{ ONE_NODE, "offline=0-7", "no online CPU" },
		{ ONE_NODE, "distribute-cpus-across-cores full-pcpus-only", "drop one" },
		{ ONE_NODE, "distribute-cpus-across-cores distribute-cpus-across-numa",
		  "drop one" },
		{ ONE_NODE, "distribute-cpus-across-cores prefer-align-cpus-by-uncorecache",
		  "drop one" },
		{ ONE_NODE, "distribute-cpus-across-numa prefer-align-cpus-by-uncorecache",
		  "drop one" },
		{ TWO_NODES, "align-by-socket topology=single-numa-node", "drop one" },
		{ "[numa] pack:2 core:2 pu:1", "align-by-socket", "node 0 spans several" },
		{ TEN_NODES, "topology=best-effort", "max-allowable-numa-nodes=10" },
		{ TWO_NODES, "topology=restricted prefer-closest-numa-nodes",
		  "needs NUMA distances" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		struct cw_ledger *ledger = NULL;
		struct cw_error error = { "" };
		int r = scenario_ledger(cases[i].machine, cases[i].settings, &ledger, &error);

		scenario_assert_says(&error, cases[i].complaint);
		assert_int_equal(r, -EINVAL);
		assert_null(ledger);
	}
}

static void borderline_settings_are_accepted(CW_UNUSED void **state)
{
	static const struct startup cases[] = {
		{ ONE_NODE, .settings = "policy=none" },
		{ ONE_NODE, .settings = "reserve=8" },
		{ ONE_NODE,
		  .settings = "reserve=1 distribute-cpus-across-cores full-pcpus-only=F" },
		{ ONE_NODE, .settings = "reserve=1 topology=restricted prefer-closest-numa-nodes" },
		{ TEN_NODES, .settings = "reserve=1 prefer-closest-numa-nodes" },
		{ TEN_NODES,
		  .settings = "reserve=1 topology=restricted max-allowable-numa-nodes=10" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
		struct cw_error error;

		if (scenario_ledger(cases[i].machine, cases[i].settings, &ledger, &error) < 0)
			fail_msg("%s: %s", cases[i].settings, error.message);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bad_settings_are_refused_with_a_cure),
		cmocka_unit_test(borderline_settings_are_accepted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
