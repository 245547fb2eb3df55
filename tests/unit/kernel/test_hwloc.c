#include <sched.h>

#include "kernel/hwloc.h"
#include "support/scenario.h"

/*
 * Its packages have no ids, CPU 3 is offline and only CPU 0 is allowed. Node 2 has no CPUs of its
 * own, node 72 is past the end of a mask, and CPUs 4 and 5 have neither node, L3 nor core.
 */
#define ODD_MACHINE "tests/unit/support/odd-machine.xml"
#define DISTANT_NODES "tests/unit/support/distant-nodes.xml"

static struct cw_topology *load(const char *description)
{
	struct cw_topology *topology = NULL;
	struct cw_error error;

	if (cw_hwloc_load(description, &topology, &error) < 0)
		fail_msg("%s", error.message);
	return topology;
}

static void assert_cpu(const struct cw_topology *topology, int cpu, struct cw_cpu expected)
{
	assert_memory_equal(&topology->cpus[cpu], &expected, sizeof(expected));
}

static void reads_a_synthetic_description(CW_UNUSED void **state)
{
	CW_AUTO_FREE struct cw_topology *topology =
		load("pack:2 [numa(memory=4096MB)] l3:2 core:128 pu:2");

	assert_string_equal(CW_CPULIST(&topology->online), "0-1023");
	assert_cpu(topology, 1023,
		   (struct cw_cpu){ .core = 1022, .socket = 1, .node = 1, .l3 = 3 });
	assert_int_equal(topology->nodes, 0x3);
	assert_false(topology->has_distances);
}

static void makes_sense_of_an_odd_machine(CW_UNUSED void **state)
{
	CW_AUTO_FREE struct cw_topology *topology = load(ODD_MACHINE);

	assert_string_equal(CW_CPULIST(&topology->online), "0-2,4-5");
	assert_cpu(topology, 1, (struct cw_cpu){ .core = 0, .socket = 0, .node = 1, .l3 = 7 });
	assert_cpu(topology, 2, (struct cw_cpu){ .core = 2, .socket = 1, .node = 63, .l3 = 3 });
	assert_cpu(topology, 5, (struct cw_cpu){ .core = 5, .socket = 2, .node = 0, .l3 = 2 });
	assert_int_equal(topology->nodes, CW_NODE_BIT(63) | 0x7);
	assert_int_equal(cw_topology_node_id(topology, 63), 72);
}

static void keeps_the_ids_and_distances_of_firmware(CW_UNUSED void **state)
{
	CW_AUTO_FREE struct cw_topology *topology = load(DISTANT_NODES);

	assert_cpu(topology, 1, (struct cw_cpu){ .core = 1, .socket = 4, .node = 8, .l3 = 4 });
	assert_true(topology->has_distances);
	assert_int_equal(topology->distances[0][8], 21);
	assert_int_equal(topology->distances[8][0], 32);
}

static void reads_this_machine_and_no_other(CW_UNUSED void **state)
{
	CW_AUTO_FREE struct cw_topology *topology = NULL;
	struct cw_error error;
	int r;

	assert_int_equal(setenv("HWLOC_SYNTHETIC", "pack:2 pu:2", 1), 0);
	r = cw_hwloc_load(NULL, &topology, &error);
	assert_int_equal(unsetenv("HWLOC_SYNTHETIC"), 0);
	assert_int_equal(r, -EINVAL);
	scenario_assert_says(&error, "HWLOC_SYNTHETIC");

	assert_int_equal(unsetenv("HWLOC_PLUGINS_PATH"), 0);
	topology = load(NULL);
	assert_true(cw_cpuset_has(&topology->online, sched_getcpu()));
	assert_null(getenv("HWLOC_PLUGINS_PATH"));
}

static void says_what_is_wrong_with_a_description(CW_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "missing.xml", "missing.xml: No such file" },
		{ "tests", "Is a directory" },
		{ "Makefile", "not a valid hwloc topology" },
		{ "/dev/null", "not a valid hwloc topology" },
		{ "sockets=2", "neither a file nor" },
		{ "", "neither a file nor" },
		{ "pack:1000 core:1000 pu:1000", "more than the 1024 CPUs" },
		{ "pu:2(indexes=0,1024)", "has a CPU 1024" },
		{ "numa:65 pu:1", "65 NUMA nodes" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		struct cw_topology *topology = NULL;
		struct cw_error error;

		assert_true(cw_hwloc_load(cases[i][0], &topology, &error) < 0);
		scenario_assert_says(&error, cases[i][1]);
		assert_null(topology);
	}
}

static void finds_the_nodes_of_a_device(CW_UNUSED void **state)
{
	static const struct {
		const char *device;
		uint64_t nodes;
	} cases[] = {
		{ "0000:3b:00.0", CW_NODE_BIT(63) },  { "3B:00.0", CW_NODE_BIT(63) },
		{ "eth0", CW_NODE_BIT(63) },          { "0001:3b:00.0", CW_NODE_BIT(1) },
		{ "00:02.0", CW_NODE_BIT(63) | 0x3 },
	};
	struct cw_error error;
	uint64_t nodes;

	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		assert_int_equal(
			cw_hwloc_device_nodes(ODD_MACHINE, cases[i].device, &nodes, &error), 0);
		assert_int_equal(nodes, cases[i].nodes);
	}
	assert_int_equal(cw_hwloc_device_nodes(ODD_MACHINE, "eth1", &nodes, &error), -ENODEV);
	scenario_assert_says(&error, "no device \"eth1\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_a_synthetic_description),
		cmocka_unit_test(makes_sense_of_an_odd_machine),
		cmocka_unit_test(keeps_the_ids_and_distances_of_firmware),
		cmocka_unit_test(reads_this_machine_and_no_other),
		cmocka_unit_test(says_what_is_wrong_with_a_description),
		cmocka_unit_test(finds_the_nodes_of_a_device),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
