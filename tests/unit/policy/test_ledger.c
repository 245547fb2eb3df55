#include <string.h>

#include "support/scenario.h"

static int open_ledger(void **state)
{
	struct cw_error error;

	return scenario_ledger(ONE_NODE, "reserved=0", (struct cw_ledger **)state, &error);
}

static int close_ledger(void **state)
{
	cw_ledger_free((struct cw_ledger **)state);
	return 0;
}

static int restore(struct cw_ledger *ledger, const char *pod_uid, const char *container,
		   const char *cpus, const char *promised, struct cw_error *error)
{
	struct cw_assignment assignment = {
		.cpus = scenario_cpus(cpus),
		.promised = scenario_cpus(promised),
	};

	cw_text_copy(assignment.pod_uid, CW_NAME_SIZE, pod_uid);
	cw_text_copy(assignment.container, CW_NAME_SIZE, container);
	return cw_ledger_restore(ledger, &assignment, error);
}

static void restore_refuses_what_breaks_an_invariant(void **state)
{
	static const struct {
		const char *pod_uid, *cpus, *promised, *complaint;
	} cases[] = {
		{ "a", "4", "", "container main of pod a: it has CPUs already" },
		{ "b", "3-4", "", "CPUs 3 belong to pod a" },
		{ "b", "0-1", "", "CPUs 0 are reserved" },
		{ "b", "7-8", "", "CPUs 8 are not online" },
		{ "b", "4", "4-5", "promised CPUs 4-5 are not among" },
		{ "b", "", "", "is empty" },
	};
	struct cw_error error;

	scenario_step(*state, "admit a main=2", "main=2-3");
	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		assert_true(restore(*state, cases[i].pod_uid, "main", cases[i].cpus,
				    cases[i].promised, &error) < 0);
		scenario_assert_says(&error, cases[i].complaint);
		scenario_step(*state, "shared", "0-1,4-7");
	}
}

static void a_promise_survives_a_restore(void **state)
{
	struct cw_error error;

	assert_int_equal(restore(*state, "a", "main", "2-5", "4-5", &error), 0);
	scenario_step(*state, "resize a main=2", "main=4-5");
	assert_int_equal(restore(*state, "b", "main", "6-7", "", &error), 0);
	scenario_step(*state, "resize b main=1", "Infeasible");
}

static void a_restored_container_learns_its_kind(void **state)
{
	struct cw_error error;

	assert_int_equal(restore(*state, "a", "init", "2-5", "", &error), 0);
	assert_int_equal(restore(*state, "a", "main", "2-3", "", &error), 0);
	assert_false(cw_ledger_release_init(*state, "a"));
	scenario_step(*state, "admit a init=4 main=2", "init=2-5 main=2-3");
	scenario_step(*state, "release-init a", "main=2-3");
}

static void releasing_a_container_spares_what_its_pod_still_holds(void **state)
{
	scenario_step(*state, "admit a init=4 main=2", "init=2-5 main=2-3");
	assert_false(cw_ledger_release_container(*state, "b", "init"));
	assert_true(cw_ledger_release_container(*state, "a", "init"));
	assert_null(cw_ledger_find(*state, "a", "init"));
	scenario_step(*state, "shared", "0-1,4-7");
}

static void a_pod_can_be_released_by_the_name_in_its_entry(void **state)
{
	scenario_step(*state, "admit a main=2", "main=2-3");
	scenario_step(*state, "admit b main=2 aux=2", "main=4-5 aux=6-7");
	assert_true(cw_ledger_release_pod(*state, cw_ledger_find(*state, "a", "main")->pod_uid));
	scenario_step(*state, "shared", "0-3");
}

static void a_name_is_never_cut_short(void **state)
{
	char action[2 * CW_NAME_SIZE];

	snprintf(action, sizeof(action), "admit a %0*d=1", CW_NAME_SIZE, 0);
	scenario_step(*state, action, "UnexpectedAdmissionError: 253 bytes at most");
}

static void pod_level_resources_pin_nothing(CW_UNUSED void **state)
{
	struct cw_container_spec container = { .cpu_milli = 2000 };
	struct cw_pod_spec pod = { .qos = CW_QOS_GUARANTEED };

	assert_int_equal(cw_pod_demand(&pod, &container), 2);
	pod.has_pod_resources = true;
	assert_int_equal(cw_pod_demand(&pod, &container), 0);
}

#define LEDGER_TEST(test) cmocka_unit_test_setup_teardown(test, open_ledger, close_ledger)

int main(void)
{
	const struct CMUnitTest tests[] = {
		LEDGER_TEST(restore_refuses_what_breaks_an_invariant),
		LEDGER_TEST(a_promise_survives_a_restore),
		LEDGER_TEST(a_restored_container_learns_its_kind),
		LEDGER_TEST(releasing_a_container_spares_what_its_pod_still_holds),
		LEDGER_TEST(a_pod_can_be_released_by_the_name_in_its_entry),
		LEDGER_TEST(a_name_is_never_cut_short),
		cmocka_unit_test(pod_level_resources_pin_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
