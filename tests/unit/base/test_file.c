#include "support/scratch.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"

static void assert_holds(const char *path, const char *expected)
{
	CW_AUTO_FREE char *content = NULL;

	assert_int_equal(cw_file_read(AT_FDCWD, path, 100, &content, NULL), 0);
	assert_string_equal(content, expected);
}

static void test_reading_up_to_a_limit(CW_UNUSED void **state)
{
	static const size_t sizes[] = { 1, 4095, 4096, 4097, 20000 };
	static const char zeros[20000];

	for (size_t i = 0; i < CW_ARRAY_SIZE(sizes); i++) {
		CW_AUTO_FREE char *content = NULL;
		size_t size;

		assert_int_equal(cw_file_replace(AT_FDCWD, "f", zeros, sizes[i]), 0);
		assert_int_equal(cw_file_read(AT_FDCWD, "f", sizes[i] - 1, &content, &size),
				 -EFBIG);
		assert_int_equal(cw_file_read(AT_FDCWD, "f", sizes[i], &content, &size), 0);
		assert_int_equal(size, sizes[i]);
	}
}

static void test_write_creates_nothing(CW_UNUSED void **state)
{
	assert_int_equal(cw_file_write(AT_FDCWD, "f", "0-3"), -ENOENT);
	scratch_write("f", "");
	assert_int_equal(cw_file_write(AT_FDCWD, "f", "0-3"), 0);
	assert_holds("f", "0-3");
}

static void test_replace_leaves_no_draft(CW_UNUSED void **state)
{
	scratch_write("d/f", "old and long");
	scratch_write("d/f", "new");
	assert_holds("d/f", "new");
	assert_int_equal(cw_file_replace(AT_FDCWD, "d", "x", 1), -EISDIR);
	assert_int_equal(access("d.new", F_OK), -1);
}

static void test_making_directories(CW_UNUSED void **state)
{
	static const struct {
		const char *path;
		int code;
	} rows[] = { { "a/b//c/", 0 }, { "a/b", 0 }, { "file/x", -ENOTDIR }, { "file", -ENOTDIR } };

	scratch_write("file", "");
	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		assert_int_equal(cw_file_make_directories(rows[i].path, 0700), rows[i].code);
	assert_int_equal(access("a/b/c", F_OK), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_reading_up_to_a_limit),
		scratch_test(test_write_creates_nothing),
		scratch_test(test_replace_leaves_no_draft),
		scratch_test(test_making_directories),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
