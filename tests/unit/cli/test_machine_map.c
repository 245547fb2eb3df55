#include "support/scratch.h"

#include "base/cleanup.h"
#include "cli/machine_map.h"

static struct cw_topology topology;

/* Two threads to a core, numbered n and n + cores, and one NUMA node to a socket. */
static void build_machine(int cores, int per_l3, int per_socket)
{
	topology = (struct cw_topology){ 0 };
	for (int cpu = 0; cpu < 2 * cores; cpu++) {
		int core = cpu % cores, socket = core / per_socket;

		cw_cpuset_add(&topology.online, cpu);
		topology.cpus[cpu] = (struct cw_cpu){ core, socket, socket, core / per_l3 };
	}
}

static char *draw(const struct cw_map_owner *owners, size_t count, bool colour)
{
	const struct cw_machine_map map = { &topology, { { 1 } }, owners, count, .colour = colour };
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cw_machine_map_draw(out, &map);
	assert_int_equal(fclose(out), 0);
	return text;
}

static void test_a_machine_with_a_thread_offline(CW_UNUSED void **state)
{
	const struct cw_map_owner owners[] = { { "db\n", { { 0x82 } } }, { "web", { { 0x8 } } } };
	CW_AUTO_FREE char *text = NULL;
	CW_AUTO_FREE char *coloured = NULL;

	build_machine(6, 3, 3);
	cw_cpuset_remove(&topology.online, 9);
	text = draw(owners, CW_ARRAY_SIZE(owners), false);
	assert_string_equal(text, "Socket 0, NUMA node 0\n"
				  "  L3 0      0*   1A   2.\n"
				  "            6.   7A   8.\n"
				  "Socket 1, NUMA node 1\n"
				  "  L3 1      3B   4.   5.\n"
				  "                10.  11.\n"
				  "\n"
				  "  *  reserved  0\n"
				  "  .  shared    2,4-6,8,10-11\n"
				  "  A  db\\x0a    1,7\n"
				  "  B  web       3\n");
	coloured = draw(owners, CW_ARRAY_SIZE(owners), true);
	assert_mentions(coloured, "m 1A\033[0m");
}

static void test_the_largest_machine_fits_the_page(CW_UNUSED void **state)
{
	static struct cw_map_owner owners[CW_MAX_CPUS - 1];
	CW_AUTO_FREE char *text = NULL;

	build_machine(CW_MAX_CPUS / 2, 128, 256);
	for (size_t i = 0; i < CW_ARRAY_SIZE(owners); i++) {
		owners[i].name = "owner";
		cw_cpuset_add(&owners[i].cpus, (int)i + 1);
	}
	text = draw(owners, CW_ARRAY_SIZE(owners), false);
	assert_mentions(text, " 26Z ");
	assert_mentions(text, " 27AA");
	assert_mentions(text, "1023AMI");
	for (char *rest = text; rest;)
		assert_in_range(strlen(strsep(&rest, "\n")), 0, 80);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_machine_with_a_thread_offline),
		cmocka_unit_test(test_the_largest_machine_fits_the_page),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
