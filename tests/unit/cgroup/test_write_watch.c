#include "support/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "cgroup/write_watch.h"

static struct cw_write_watch watch;
static struct cw_watched_file files[2];
static const char *const names[] = { "cpus", "nearby" };
static int calls[2];

static void open_file(int which)
{
	assert_int_equal(cw_write_watch_open(&watch, &files[which], AT_FDCWD, names[which]), 0);
}

static void start(void)
{
	struct cw_error error;

	watch = CW_WRITE_WATCH_OFF;
	if (cw_write_watch_start(&watch, &error) < 0) {
		print_message("%s\n", error.message);
		skip();
	}
	for (int which = 0; which < 2; which++) {
		scratch_write(names[which], "");
		files[which] = CW_WATCHED_FILE(which);
		calls[which] = 0;
		open_file(which);
	}
}

static void stop(void)
{
	for (int which = 0; which < 2; which++)
		cw_write_watch_close(&watch, &files[which]);
	cw_write_watch_stop(&watch);
}

static void count_call(struct cw_watched_file *file, CW_UNUSED pid_t writer)
{
	calls[file->role]++;
}

static void dispatch(void)
{
	assert_true(cw_write_watch_dispatch(&watch, count_call));
}

/* Another process writes. Each write but the last is dispatched, or the kernel would merge them. */
static pid_t write_as_other(int which, int times)
{
	pid_t pid = fork();

	if (pid == 0) {
		while (write(files[which].fd, "x", 1) == 1 && --times)
			(void)raise(SIGSTOP);
		_exit(0);
	}
	for (int i = 1; waitpid(pid, NULL, WUNTRACED) == pid && i < times; i++) {
		dispatch();
		assert_int_equal(kill(pid, SIGCONT), 0);
	}
	return pid;
}

static void test_only_a_sole_writer_is_named(CW_UNUSED void **state)
{
	enum {
		NOBODY,
		CULPRIT,
		AWAITED
	};
	/*
	 * c: the culprit writes.  i: an innocent writes that file.  n: one writes a file nearby.
	 * w: we write.  d: dispatch.  l: a look, which finds nothing wrong.  x: close.  o: open.
	 */
	static const struct {
		const char *steps;
		int named;
	} cases[] = {
		{ "c", CULPRIT },   { "cdw", CULPRIT }, { "ncn", CULPRIT },  { "idlc", CULPRIT },
		{ "ic", NOBODY },   { "ci", NOBODY },   { "idc", NOBODY },   { "cdi", NOBODY },
		{ "xcoi", NOBODY }, { "cx", NOBODY },   { "ixolc", NOBODY }, { "idxolc", CULPRIT },
		{ "n", AWAITED },   { "w", AWAITED },   { "idl", AWAITED },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		pid_t expected[] = { [AWAITED] = CW_WRITER_AWAITED }, named;
		struct cw_write_mark looked;

		start();
		looked = watch.now;
		for (const char *step = cases[i].steps; *step; step++) {
			if (*step == 'c')
				expected[CULPRIT] = write_as_other(0, 1);
			else if (*step == 'i' || *step == 'n')
				(void)write_as_other(*step == 'n', 1);
			else if (*step == 'w')
				assert_int_equal(write(files[0].fd, "x", 1), 1);
			else if (*step == 'd')
				dispatch();
			else if (*step == 'l')
				looked = watch.now;
			else if (*step == 'x')
				cw_write_watch_close(&watch, &files[0]);
			else
				open_file(0);
		}
		named = cw_write_watch_sole_writer(&watch, files[0].key, looked);
		stop();
		if (named != expected[cases[i].named])
			fail_msg("after %s it named %d", cases[i].steps, named);
	}
}

static void test_writes_that_a_question_has_read_are_still_answered(CW_UNUSED void **state)
{
	start();
	(void)write_as_other(0, 1);
	(void)write_as_other(1, 1);
	(void)cw_write_watch_sole_writer(&watch, files[0].key, watch.now);
	assert_true(cw_write_watch_has_due(&watch));
	cw_write_watch_close(&watch, &files[0]);
	dispatch();
	assert_true(calls[0] == 0 && calls[1] == 1 && !cw_write_watch_has_due(&watch));
	stop();
}

static void test_a_rival_is_one_that_keeps_writing(CW_UNUSED void **state)
{
	pid_t rival;

	start();
	rival = write_as_other(0, 20);
	dispatch();
	assert_int_equal(cw_watched_file_rival(&files[0]), rival);
	(void)write_as_other(0, 1);
	dispatch();
	assert_int_equal(cw_watched_file_rival(&files[0]), 0);
	stop();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_only_a_sole_writer_is_named),
		scratch_test(test_writes_that_a_question_has_read_are_still_answered),
		scratch_test(test_a_rival_is_one_that_keeps_writing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
