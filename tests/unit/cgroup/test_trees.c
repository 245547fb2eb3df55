#include "support/scratch.h"

#include "cgroup/trees.h"

static void test_the_trees_beneath_a_root(CW_UNUSED void **state)
{
	static const struct {
		const char *root;
		enum cw_driver run_driver;
		const char *run_base;
		size_t count;
		struct cw_tree each[4];
	} rows[] = {
		{ "/",
		  CW_DRIVER_CGROUPFS,
		  "/cpuwarden",
		  3,
		  { { CW_DRIVER_CGROUPFS, true, false, "/kubepods" },
		    { CW_DRIVER_SYSTEMD, true, true, "/kubepods.slice" },
		    { CW_DRIVER_CGROUPFS, false, false, "/cpuwarden/kubepods" } } },
		{ "/kind",
		  CW_DRIVER_SYSTEMD,
		  "/kind/cpuwarden",
		  4,
		  { { CW_DRIVER_CGROUPFS, true, false, "/kind/kubepods" },
		    { CW_DRIVER_SYSTEMD, true, true, "/kind.slice/kind-kubepods.slice" },
		    { CW_DRIVER_SYSTEMD, true, false, "/kind/kubepods.slice" },
		    { CW_DRIVER_SYSTEMD, false, false, "/kind/cpuwarden/kubepods.slice" } } },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		const struct cw_tree *expected = rows[i].each;
		struct cw_trees trees;

		assert_int_equal(cw_trees_init(&trees, rows[i].root, rows[i].run_driver), 0);
		assert_string_equal(trees.run_base, rows[i].run_base);
		assert_int_equal(trees.count, rows[i].count);
		assert_false(cw_trees_run(&trees)->is_kubelets);
		cw_trees_foreach(tree, &trees) {
			assert_string_equal(tree->top, expected->top);
			assert_int_equal(tree->driver, expected->driver);
			assert_int_equal(tree->is_kubelets, expected->is_kubelets);
			assert_int_equal(tree->is_systemds, expected->is_systemds);
			expected++;
		}
	}
}

static void test_a_root_too_long_for_the_name_of_a_slice(CW_UNUSED void **state)
{
	char root[CW_NAME_SIZE] = "/";
	struct cw_trees trees;

	memset(root + 1, 'a', sizeof(root) - 2);
	assert_int_equal(cw_trees_init(&trees, root, CW_DRIVER_CGROUPFS), -ENAMETOOLONG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_trees_beneath_a_root),
		cmocka_unit_test(test_a_root_too_long_for_the_name_of_a_slice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
