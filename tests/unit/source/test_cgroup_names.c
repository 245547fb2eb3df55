/* Whose a cgroup is, by its path. */
#include "support/scratch.h"

#include "cgroup/unit.h"
#include "source/pin/container_cgroup.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void test_engines(CW_UNUSED void **state)
{
	static const struct {
		const char *path;
		bool is_dockers, is_podmans;
	} rows[] = {
		{ "/system.slice/docker-" ID ".scope", true, false },
		{ "/docker/" ID, true, false },
		{ "/machine.slice/libpod-" ID ".scope", false, true },
		{ "/libpod_parent/libpod-" ID, false, true },
		{ "/system.slice/db.service/libpod-payload-" ID, false, true },
		{ "/machine.slice/machine-libpod_pod_" ID ".slice", false, true },
		{ "/libpod_parent/" ID, false, true },
		{ "/machine.slice/libpod-conmon-" ID ".scope", false, false },
		{ "/machine.slice/libpod-" ID ".scope/container", false, false },
		{ "/docker/" ID "0", false, false },
		{ "/docker/buildkit", false, false },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		char id[CW_ENGINE_ID_SIZE] = "";

		assert_int_equal(cw_container_cgroup_parse(CW_PIN_DOCKER, rows[i].path, id),
				 rows[i].is_dockers);
		assert_int_equal(cw_container_cgroup_parse(CW_PIN_PODMAN, rows[i].path, id),
				 rows[i].is_podmans);
		assert_string_equal(id, rows[i].is_dockers || rows[i].is_podmans ? ID : "");
	}
}

static void test_units(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "/system.slice/redis.service", "redis.service" },
		{ "/a.slice/a-b.slice/c.scope", "c.scope" },
		{ "/a.slice", "a.slice" },
		{ "/system.slice/_cpu.service", "cpu.service" },
		{ "/user.slice/user@0.service/app.slice/redis.service", "" },
		{ "/docker/system.slice/redis.service", "" },
		{ "/a/redis.service", "" },
		{ "/system.slice/ssh.socket", "" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		assert_string_equal(cw_unit_of_cgroup(rows[i][0]) ?: "", rows[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_engines),
					    cmocka_unit_test(test_units) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
