/* tests/system/test_trust.py has the locks of other users. */
#include "support/scratch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/lock.h"

static int try_lock(const char *path)
{
	CW_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return cw_lock_directory(fd);
}

static void test_a_directory_has_one_holder_until_it_is_closed(CW_UNUSED void **state)
{
	CW_AUTO_CLOSE int fd = open(".", O_RDONLY | O_CLOEXEC);

	assert_int_equal(mkdir("other", 0700), 0);
	assert_int_equal(cw_lock_directory(fd), 0);
	assert_int_equal(try_lock("."), -EBUSY);
	assert_int_equal(try_lock("other"), 0);

	/* As for an agent whose flock a user had. */
	assert_int_equal(flock(fd, LOCK_UN), 0);
	assert_int_equal(try_lock("."), -EBUSY);
	cw_close(&fd);
	assert_int_equal(try_lock("."), 0);
}

static void test_a_lock_that_anyone_could_have_left_here_does_not_count(CW_UNUSED void **state)
{
	CW_AUTO_CLOSE int fd = open(".", O_RDONLY | O_CLOEXEC);

	assert_int_equal(fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK }), 0);
	assert_int_equal(try_lock("."), 0);
	assert_int_equal(flock(fd, LOCK_EX), 0);
	assert_int_equal(try_lock("."), -EBUSY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_a_directory_has_one_holder_until_it_is_closed),
		scratch_test(test_a_lock_that_anyone_could_have_left_here_does_not_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
