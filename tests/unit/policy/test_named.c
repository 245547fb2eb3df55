/* CPUs that the operator names, and devices outside kubelet's rules. */
#include "support/scenario.h"

#include "kernel/hwloc.h"
#include "policy/locality.h"

#define UNEXPECTED "UnexpectedAdmissionError: "

static const struct scenario scenarios[] = {
	{ "only the exclusive CPUs are given out, and they are shared until then",
	  ONE_NODE,
	  "reserved=0 exclusive=4-7",
	  { { "shared", "0-7" },
	    { "admit a main=2", "main=4-5" },
	    { "admit b main=3", UNEXPECTED "only 2 are free" },
	    { "resize a main=4", "main=4-7" },
	    { "resize a main=5", "Infeasible" },
	    { "shared", "0-3" } } },
	{ "isolated CPUs are never shared",
	  ONE_NODE,
	  "reserved=0 isolated=4-7",
	  { { "shared", "0-3" },
	    { "admit a main=2", "main=4-5" },
	    { "release a", "" },
	    { "shared", "0-3" } } },
	{ "a reserved CPU stays so, though it is isolated",
	  ONE_NODE,
	  "reserved=0-1 isolated=1-3",
	  { { "shared", "0-1,4-7" }, { "admit a main=2", "main=2-3" } } },
	{ "strict reservation keeps CPUs that are not exclusive in the shared pool",
	  ONE_NODE,
	  "reserved=0 exclusive=6-7 strict-cpu-reservation",
	  { { "admit a main=2", "main=6-7" }, { "shared", "1-5" } } },
	{ "a counted reservation keeps off the exclusive CPUs",
	  ONE_NODE,
	  "reserve=2 isolated=0-3",
	  { { "reserved", "4-5" } } },
	{ "named CPUs are given exactly, or refused with the cause",
	  ONE_NODE,
	  "reserved=0 exclusive=0,2-7 offline=7",
	  { { "admit a main=#3,5", "main=3,5" },
	    { "admit b main=#4-5", UNEXPECTED "CPUs 5 are taken" },
	    { "admit b main=#0,2", UNEXPECTED "CPUs 0 are reserved: choose among 2-6" },
	    { "admit b main=#1-2", UNEXPECTED "CPUs 1 are outside --exclusive-cpus" },
	    { "admit b main=#6-7", UNEXPECTED "CPUs 7 are offline" },
	    { "admit b main=#2,4", "main=2,4" } } },
	{ "named CPUs may span nodes under any topology policy",
	  TWO_NODES,
	  "reserved=0 topology=single-numa-node scope=pod",
	  { { "admit a main=#1-9", "main=1-9" } } },
	{ "named CPUs must be whole cores where all others are",
	  ONE_NODE,
	  "reserved=0-1 full-pcpus-only",
	  { { "admit a main=#3-4", "SMTAlignmentError: name 2-5" },
	    { "admit a main=#4-5", "main=4-5" } } },
	{ "with no topology policy a host's workload prefers its device, and a pod does not",
	  TWO_NODES,
	  "reserved=0-1",
	  { { "admit pod main=2@1", "main=2-3" },
	    { "admit host main=2@1", "main=8-9" },
	    { "resize host main=4@1", "main=8-11" },
	    { "admit host2 main=6@1", "main=4-5,12-15" } } },
};

static void test_settings_that_leave_nothing_are_refused(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "reserved=0-1 exclusive=0-1,8", "each of those is reserved or not online" },
		{ "reserve=2 exclusive=1-7", "leaves 1 CPUs, and 2 are to be reserved" },
		{ "policy=none exclusive=2", "cannot be used together" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
		struct cw_error error;

		assert_int_equal(scenario_ledger(ONE_NODE, rows[i][0], &ledger, &error), -EINVAL);
		scenario_assert_says(&error, rows[i][1]);
	}
}

static void test_cpus_that_are_far_from_a_device_are_explained(CW_UNUSED void **state)
{
	static const struct {
		const char *machine, *cpus;
		uint64_t device;
		const char *why;
	} rows[] = {
		{ TWO_NODES, "8-9", 2, NULL },
		{ TWO_NODES, "6-9", 2,
		  "CPUs 6-7 are not on the device's NUMA node 1, which had too" },
		{ TWO_NODES, "6-9", 3, "the firmware puts it on no NUMA node" },
		{ ONE_NODE, "2-3", 1, NULL },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO_FREE struct cw_topology *topology = NULL;
		struct cw_cpuset cpus = scenario_cpus(rows[i].cpus);
		struct cw_error why = { "" };

		assert_int_equal(cw_hwloc_load(rows[i].machine, &topology, &why), 0);
		assert_int_equal(
			cw_locality_is_poor(topology, &cpus, NULL, &rows[i].device, 1, &why),
			rows[i].why != NULL);
		scenario_assert_says(&why, rows[i].why ?: "");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_settings_that_leave_nothing_are_refused),
		cmocka_unit_test(test_cpus_that_are_far_from_a_device_are_explained),
	};

	return scenario_run_all(scenarios, CW_ARRAY_SIZE(scenarios)) +
	       cmocka_run_group_tests(tests, NULL, NULL);
}
