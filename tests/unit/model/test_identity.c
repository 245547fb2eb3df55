#include "support/scratch.h"

#include "base/cleanup.h"
#include "model/identity.h"

static void test_what_a_person_may_call_it(CW_UNUSED void **state)
{
	static const struct cw_identity pod = { "uid", "shop", "db-0", "main" };
	static const struct cw_identity unit = { "uid", "host", "unit", "redis.service" };
	static const struct cw_identity cgroup = { "uid", "host", "cgroup", "jobs/a" };
	static const struct cw_identity nobody = { 0 };
	static const struct {
		const struct cw_identity *identity;
		const char *typed;
		bool answers;
	} cases[] = {
		{ &pod, "shop/db-0/main", true },
		{ &pod, "shop/db-0", true },
		{ &pod, "db-0/main", true },
		{ &pod, "db-0", true },
		{ &pod, "main", true },
		{ &pod, "shop", false },
		{ &pod, "db", false },
		{ &pod, "db-00", false },
		{ &pod, "shop/main", false },
		{ &pod, "test/db-0", false },
		{ &pod, "db-0/main/x", false },
		{ &unit, "unit/redis", true },
		{ &unit, "redis.service", true },
		{ &unit, "redis", true },
		{ &unit, "docker/redis", false },
		{ &cgroup, "cgroup/jobs/a", true },
		{ &cgroup, "cgroup/jobs", false },
		{ &nobody, "", false },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++)
		if (cw_identity_answers_to(cases[i].identity, cases[i].typed) != cases[i].answers)
			fail_msg("'%s' for %s", cases[i].typed, CW_FULL_NAME(cases[i].identity));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_a_person_may_call_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
