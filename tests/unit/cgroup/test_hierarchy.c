#include "support/scratch.h"

#include "base/text.h"
#include "cgroup/hierarchy.h"

static void test_joining_in_place(CW_UNUSED void **state)
{
	char path[CW_CGROUP_PATH_SIZE] = "/";

	assert_int_equal(cw_cgroup_path_join(path, path, "a"), 0);
	assert_string_equal(path, "/a");
	assert_int_equal(cw_cgroup_path_join(path, path, "b"), 0);
	assert_string_equal(path, "/a/b");
}

/* A path that was cut would name some other cgroup. */
static void test_a_path_is_never_cut(CW_UNUSED void **state)
{
	char path[CW_CGROUP_PATH_SIZE] = "/a", name[CW_CGROUP_PATH_SIZE] = "";

	memset(name, 'x', CW_CGROUP_PATH_SIZE - strlen("/a/"));
	assert_int_equal(cw_cgroup_path_join(path, path, name), -ENAMETOOLONG);
	assert_string_equal(path, "/a");
	assert_int_equal(cw_cgroup_path_join(path, path, name + 1), 0);
	assert_int_equal(strlen(path), CW_CGROUP_PATH_SIZE - 1);
}

static void test_ascending(CW_UNUSED void **state)
{
	static const struct {
		const char *path, *parent;
		bool ascends;
	} rows[] = {
		{ "/a/b/c", "/a/b", true },
		{ "/a", "/", true },
		{ "/", "/", false },
		{ "", "", false },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		char path[CW_CGROUP_PATH_SIZE];

		cw_text_copy(path, sizeof(path), rows[i].path);
		assert_int_equal(cw_cgroup_path_ascend(path), rows[i].ascends);
		assert_string_equal(path, rows[i].parent);
	}
}

static void test_containment_is_by_whole_names(CW_UNUSED void **state)
{
	static const struct {
		const char *path, *ancestor;
		bool is_within;
	} rows[] = {
		{ "/a", "/a", true },    { "/a/b/c", "/a", true }, { "/a", "/", true },
		{ "/", "/", true },      { "/ab", "/a", false },   { "/a", "/a/b", false },
		{ "/b/a", "/a", false }, { "/", "/a", false },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		if (cw_cgroup_path_is_within(rows[i].path, rows[i].ancestor) != rows[i].is_within)
			fail_msg("wrong about %s in %s", rows[i].path, rows[i].ancestor);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_joining_in_place),
		cmocka_unit_test(test_a_path_is_never_cut),
		cmocka_unit_test(test_ascending),
		cmocka_unit_test(test_containment_is_by_whole_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
