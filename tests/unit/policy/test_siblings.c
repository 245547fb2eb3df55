/* CPUs that are kept from owners: idle siblings, and the mixed CPUs. */
#include "support/scenario.h"

#include "base/cleanup.h"

#define UNEXPECTED "UnexpectedAdmissionError: "

static const struct scenario scenarios[] = {
	{ "an odd count gets as many cores, and their siblings are nobody's",
	  ONE_NODE,
	  "reserved=0",
	  { { "admit a lone=3", "lone=2,4,6" },
	    { "shared", "0-1" },
	    { "admit b main=2", UNEXPECTED "only 1 is free" },
	    { "release a", "" },
	    { "shared", "0-7" } } },
	{ "a core that is partly taken or reserved will not do",
	  ONE_NODE,
	  "reserved=0",
	  { { "admit a main=#3", "main=3" },
	    { "admit b lone=3", UNEXPECTED "with a whole core for each, but only 2 are free" },
	    { "admit b lone=2", "lone=4,6" } } },
	{ "a resize takes and gives whole cores",
	  ONE_NODE,
	  "reserved=0-1",
	  { { "admit a lone=1", "lone=2" },
	    { "resize a lone=2", "lone=2,4" },
	    { "shared", "0-1,6-7" },
	    { "resize a lone=1", "lone=2" },
	    { "shared", "0-1,4-7" } } },
	{ "full-pcpus-only is met, whatever the count",
	  ONE_NODE,
	  "reserved=0-1 full-pcpus-only",
	  { { "admit a lone=1", "lone=2" },
	    { "resize a lone=2", "lone=2,4" },
	    { "resize a lone=1", "lone=2" },
	    { "admit b lone=#5", "lone=5" } } },
	{ "the siblings of named CPUs must be free too",
	  ONE_NODE,
	  "reserved=0",
	  { { "admit a main=#2", "main=2" },
	    { "admit b lone=#3", UNEXPECTED "siblings are to be idle, but CPUs 2 are taken" },
	    { "admit b lone=#1", UNEXPECTED "siblings are to be idle, but CPUs 0 are reserved" },
	    { "admit b lone=#5-7", "lone=5-7" },
	    { "shared", "0-1,3" } } },
	{ "an app reuses its init container's cores",
	  ONE_NODE,
	  "reserved=0-1",
	  { { "admit a initlone=3 lone=2 main=2", "initlone=2,4,6 lone=2,4 main=6-7" } } },
	{ "a pod's node must have room for the siblings",
	  TWO_NODES,
	  "reserved=0-1 topology=single-numa-node scope=pod",
	  { { "admit a lone=4", "lone=8,10,12,14" } } },
	{ "a core without SMT is a core",
	  ONE_NODE,
	  "reserved=0-1 offline=3,5,7",
	  { { "admit a lone=3", "lone=2,4,6" } } },
	{ "mixed CPUs stay shared, and are never given out",
	  ONE_NODE,
	  "reserved=0 mixed=1-3",
	  { { "admit a main=5", UNEXPECTED "only 4 are free" },
	    { "admit a main=#3", UNEXPECTED "CPUs 3 are among --mixed-cpus" },
	    { "admit a main=4", "main=4-7" },
	    { "shared", "0-3" } } },
};

static void test_bad_mixed_cpus_are_refused(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "reserved=0 mixed=8-9", "none of --mixed-cpus 8-9 is online" },
		{ "reserved=0 mixed=2-3 exclusive=2-3", "each of those is reserved, mixed or" },
		{ "policy=none mixed=2", "--mixed-cpus and the CPU manager policy none" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_ledger *ledger = NULL;
		struct cw_error error;

		assert_int_equal(scenario_ledger(ONE_NODE, rows[i][0], &ledger, &error), -EINVAL);
		scenario_assert_says(&error, rows[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_bad_mixed_cpus_are_refused) };

	return scenario_run_all(scenarios, CW_ARRAY_SIZE(scenarios)) +
	       cmocka_run_group_tests(tests, NULL, NULL);
}
