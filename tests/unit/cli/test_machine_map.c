#include "support/scratch.h"

#include "base/cleanup.h"
#include "cli/plan/print.h"

static struct cw_ledger *ledger;

/* Two threads to a core, numbered n and n + cores, and one NUMA node to a socket. */
static void build_machine(int cores, int per_l3, int per_socket, int offline)
{
	const struct cw_policy_config config = { CW_CPU_POLICY_STATIC, .reserved_cpus = { { 1 } } };
	struct cw_topology topology = { 0 };

	for (int cpu = 0; cpu < 2 * cores; cpu++) {
		int core = cpu % cores, socket = core / per_socket;

		if (cpu != offline)
			cw_cpuset_add(&topology.online, cpu);
		topology.cpus[cpu] = (struct cw_cpu){ core, socket, socket, core / per_l3 };
		topology.nodes |= UINT64_C(1) << socket;
	}
	cw_ledger_free(&ledger);
	assert_int_equal(cw_ledger_new(&topology, &config, &ledger, &(struct cw_error){ "" }), 0);
}

static void give(const char *pod, const char *list)
{
	struct cw_assignment assignment = { .container = "c", .kind = CW_CONTAINER_APP };

	cw_text_copy(assignment.pod_uid, sizeof(assignment.pod_uid), pod);
	assert_int_equal(cw_cpuset_parse(list, &assignment.cpus), 0);
	assignment.promised = assignment.cpus;
	assert_int_equal(cw_ledger_keep(ledger, &assignment, &(struct cw_error){ "" }), 0);
}

static char *draw(bool colour)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cw_plan_print_map(out, ledger, NULL, colour);
	assert_int_equal(fclose(out), 0);
	return text;
}

static void test_a_machine_with_a_thread_offline(CW_UNUSED void **state)
{
	CW_AUTO_FREE char *text = NULL;
	CW_AUTO_FREE char *coloured = NULL;

	build_machine(6, 3, 3, 9);
	give("db\n", "1,7");
	give("web", "3");
	text = draw(false);
	assert_string_equal(text, "Socket 0, NUMA node 0\n"
				  "  L3 0      0*   1A   2.\n"
				  "            6.   7A   8.\n"
				  "Socket 1, NUMA node 1\n"
				  "  L3 1      3B   4.   5.\n"
				  "                10.  11.\n"
				  "\n"
				  "  *  reserved  0\n"
				  "  .  shared    2,4-6,8,10-11\n"
				  "  A  db\\x0a c  1,7\n"
				  "  B  web c     3\n");
	coloured = draw(true);
	assert_mentions(coloured, "m 1A\033[0m");
}

static void test_the_largest_machine_fits_the_page(CW_UNUSED void **state)
{
	CW_AUTO_FREE char *text = NULL;

	build_machine(CW_MAX_CPUS / 2, 128, 256, -1);
	for (int cpu = 1; cpu < CW_MAX_CPUS; cpu++) {
		char number[16];

		snprintf(number, sizeof(number), "%d", cpu);
		give(number, number);
	}
	text = draw(false);
	assert_mentions(text, " 26Z ");
	assert_mentions(text, " 27AA");
	assert_mentions(text, "1023AMI");
	for (char *rest = text; rest;)
		assert_in_range(strlen(strsep(&rest, "\n")), 0, 80);
}

static void test_a_large_cache_wraps_into_even_bands(CW_UNUSED void **state)
{
	CW_AUTO_FREE char *text = NULL;

	build_machine(15, 15, 15, -1);
	text = draw(false);
	assert_mentions(text, "  L3 0      0*   1.   2.   3.   4.   5.   6.   7.\n"
			      "           15.  16.  17.  18.  19.  20.  21.  22.\n"
			      "\n"
			      "            8.   9.  10.  11.  12.  13.  14.\n"
			      "           23.  24.  25.  26.  27.  28.  29.\n"
			      "\n  *");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_machine_with_a_thread_offline),
		cmocka_unit_test(test_the_largest_machine_fits_the_page),
		cmocka_unit_test(test_a_large_cache_wraps_into_even_bands),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
