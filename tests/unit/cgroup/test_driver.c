#include "support/scratch.h"

#include "cgroup/driver.h"

#define CGROUPFS CW_DRIVER_CGROUPFS
#define SYSTEMD CW_DRIVER_SYSTEMD
#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void test_names_are_kubelets_and_parse_back(CW_UNUSED void **state)
{
	static const struct {
		enum cw_driver driver;
		enum cw_qos qos;
		const char *pod;
	} rows[] = {
		{ CGROUPFS, CW_QOS_GUARANTEED, "/kubepods/pod1-2" },
		{ CGROUPFS, CW_QOS_BURSTABLE, "/kubepods/burstable/pod1-2" },
		{ CGROUPFS, CW_QOS_BEST_EFFORT, "/kubepods/besteffort/pod1-2" },
		{ SYSTEMD, CW_QOS_GUARANTEED, "/kubepods.slice/kubepods-pod1_2.slice" },
		{ SYSTEMD, CW_QOS_BURSTABLE,
		  "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1_2.slice" },
		{ SYSTEMD, CW_QOS_BEST_EFFORT,
		  "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod1_2.slice" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		char tree[CW_CGROUP_PATH_SIZE], path[CW_CGROUP_PATH_SIZE];
		enum cw_driver driver = rows[i].driver;
		struct cw_pod_path parsed;

		assert_int_equal(cw_driver_pod_path(driver, "/", rows[i].qos, "1-2", path), 0);
		assert_string_equal(path, rows[i].pod);

		assert_int_equal(cw_driver_kubelet_tree(driver, "/", tree), 0);
		assert_true(cw_driver_parse(driver, tree, path, &parsed));
		assert_int_equal(parsed.qos, rows[i].qos);
		assert_string_equal(parsed.pod_uid, "1-2");
		assert_string_equal(parsed.container_id, "");

		assert_int_equal(cw_driver_container_path(driver, rows[i].pod, "c0ffee", path), 0);
		assert_string_equal(strrchr(path, '/'),
				    driver == SYSTEMD ? "/cpuwarden-c0ffee.scope" : "/c0ffee");
		assert_true(cw_driver_parse(driver, tree, path, &parsed));
		assert_string_equal(parsed.container_id, "c0ffee");
	}
}

static void test_kubelets_tree_under_a_root(CW_UNUSED void **state)
{
	static const struct {
		enum cw_driver driver;
		const char *root, *tree;
	} rows[] = {
		{ CGROUPFS, "", "/kubepods" },
		{ CGROUPFS, "/a-b//c/", "/a-b/c/kubepods" },
		{ SYSTEMD, "/kubelet", "/kubelet.slice/kubelet-kubepods.slice" },
		{ SYSTEMD, "/kubelet.slice", "/kubelet.slice/kubelet-kubepods.slice" },
		{ SYSTEMD, "/a-b/c", "/a_b.slice/a_b-c.slice/a_b-c-kubepods.slice" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		char tree[CW_CGROUP_PATH_SIZE];

		assert_int_equal(cw_driver_kubelet_tree(rows[i].driver, rows[i].root, tree), 0);
		assert_string_equal(tree, rows[i].tree);
	}
}

static void test_what_is_a_container(CW_UNUSED void **state)
{
	static const struct {
		enum cw_driver driver;
		bool is_container; /* else it is no pod either */
		const char *path;
	} rows[] = {
		{ CGROUPFS, true, "/k/pod1/" ID },
		{ CGROUPFS, true, "/k/burstable/pod1/crio-" ID },
		{ SYSTEMD, true, "/k/k-pod1.slice/cri-containerd-" ID ".scope" },
		{ SYSTEMD, true, "/k/k-pod1.slice/crio-" ID ".scope" },
		{ SYSTEMD, true, "/k/k-pod1.slice/crio-conmon-" ID ".scope" },
		{ SYSTEMD, false, "/k/k-pod1.slice/crio-" ID ".scope/container" },
		{ SYSTEMD, false, "/k/k-burstable.slice" },
		{ SYSTEMD, false, "/k/pod1/" ID },
		{ CGROUPFS, false, "/k" },
		{ CGROUPFS, false, "/k/burstable" },
		{ CGROUPFS, false, "/k/burstable/besteffort/pod1" },
		{ CGROUPFS, false, "/k-pod1/" ID },
		{ CGROUPFS, false, "/k/pod/" ID },
		{ CGROUPFS, false, "/k/pod\xff/" ID },
		{ CGROUPFS, false, "/k/pod1/" },
		{ CGROUPFS, false, "/k/pod1/monitor" },
		{ CGROUPFS, false, "/k/pod1/" ID "0" },
		{ CGROUPFS, false, "/k/pod1/" ID "/nested-" ID },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_pod_path parsed;

		if (cw_driver_parse(rows[i].driver, "/k", rows[i].path, &parsed) !=
		    rows[i].is_container)
			fail_msg("wrong about %s", rows[i].path);
		if (rows[i].is_container)
			assert_string_equal(parsed.container_id, ID);
	}
}

static void test_long_names_are_refused(CW_UNUSED void **state)
{
	char path[CW_CGROUP_PATH_SIZE], base[CW_CGROUP_PATH_SIZE] = "/", uid[CW_NAME_SIZE] = "";

	memset(base + 1, 'b', sizeof(base) - 2);
	memset(uid, 'u', sizeof(uid) - 1);
	for (enum cw_driver driver = CGROUPFS; driver <= SYSTEMD; driver++) {
		assert_int_equal(cw_driver_qos_path(driver, base, CW_QOS_BURSTABLE, path),
				 -ENAMETOOLONG);
		assert_int_equal(cw_driver_pod_path(driver, "/", CW_QOS_BURSTABLE, uid, path),
				 -ENAMETOOLONG);
		assert_int_equal(cw_driver_container_path(driver, base, ID, path), -ENAMETOOLONG);
		assert_int_equal(cw_driver_kubelet_tree(driver, base, path), -ENAMETOOLONG);
	}
}

static void test_arithmetic_is_kubelets(CW_UNUSED void **state)
{
	static const struct {
		int64_t milli, shares, weight, quota;
	} rows[] = {
		{ 1, 2, 1, 1000 },
		{ 100, 102, 4, 10000 },
		{ 1000, 1024, 39, 100000 },
		{ 2500, 2560, 98, 250000 },
		{ 256000, 262144, 10000, 25600000 },
		{ 257000, 262144, 10000, 25700000 },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		assert_int_equal(cw_driver_shares(rows[i].milli), rows[i].shares);
		assert_int_equal(cw_driver_weight(rows[i].shares), rows[i].weight);
		assert_int_equal(cw_driver_quota(rows[i].milli), rows[i].quota);
	}
	assert_int_equal(cw_driver_shares(0), 2);
	assert_int_equal(cw_driver_shares(INT64_MAX), 262144);
}

/* 1999m must not pass for two whole CPUs. */
static void test_shares_give_the_request_back_exactly(CW_UNUSED void **state)
{
	for (int64_t milli = 3; milli < 256000; milli++)
		assert_int_equal(cw_driver_milli_from_shares(cw_driver_shares(milli)), milli);
	assert_int_equal(cw_driver_milli_from_shares(2), 0);
	assert_int_equal(cw_driver_milli_from_shares(-1), 0);
	assert_int_equal(cw_driver_milli_from_shares(INT64_MAX), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_names_are_kubelets_and_parse_back),
		cmocka_unit_test(test_kubelets_tree_under_a_root),
		cmocka_unit_test(test_what_is_a_container),
		cmocka_unit_test(test_long_names_are_refused),
		cmocka_unit_test(test_arithmetic_is_kubelets),
		cmocka_unit_test(test_shares_give_the_request_back_exactly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
