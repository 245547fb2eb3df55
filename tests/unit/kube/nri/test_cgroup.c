#include "support/scratch.h"

#include "kube/nri/nri.h"

static void test_paths(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "/kubepods/burstable/pod1/abc", "/kubepods/burstable/pod1/abc" },
		{ "kubepods//./a:b/", "/kubepods/a:b" },
		{ "/", "/" },
		{ "kubepods-burstable-pod1_2.slice:cri-containerd:abc",
		  "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1_2.slice/"
		  "cri-containerd-abc.scope" },
		{ "-.slice:crio:abc", "/crio-abc.scope" },
		{ ":crio:abc", "/system.slice/crio-abc.scope" },
		{ "a.slice:crio:a-b.slice", "/a.slice/a-b.slice" },
	};
	char path[256];

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		assert_int_equal(cw_nri_cgroup_path(rows[i][0], path, sizeof(path)), 0);
		assert_string_equal(path, rows[i][1]);
	}
}

static void test_bad_paths(CW_UNUSED void **state)
{
	static const char *const rows[] = {
		"",      "/a/../b",        "a.slice:b",    "a.slice:b:",   "a.slice:b:c:d",
		"a:b:c", "a--b.slice:c:d", "-a.slice:b:c", "a-.slice:b:c",
	};
	char path[8];

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		assert_int_equal(cw_nri_cgroup_path(rows[i], path, sizeof(path)), -EINVAL);
	assert_int_equal(cw_nri_cgroup_path("/123456", path, sizeof(path)), 0);
	assert_int_equal(cw_nri_cgroup_path("/1234567", path, sizeof(path)), -ENAMETOOLONG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_paths),
		cmocka_unit_test(test_bad_paths),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
