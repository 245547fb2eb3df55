#include "support/scratch.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"

/* Standard error is a stream socket, as the journal's is. */
static int saved_stderr, reader;

static int capture(CW_UNUSED void **state)
{
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	reader = ends[0];
	saved_stderr = dup(STDERR_FILENO);
	assert_int_equal(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
	cw_log_threshold = CW_LOG_INFO;
	cw_log_use_json(false);
	unsetenv("JOURNAL_STREAM");
	cw_log_detect_journal();
	return close(ends[1]);
}

static int release(CW_UNUSED void **state)
{
	(void)dup2(saved_stderr, STDERR_FILENO);
	return close(saved_stderr) | close(reader);
}

#define log_test(test) cmocka_unit_test_setup_teardown(test, capture, release)

static const char *logged(void)
{
	static char text[2 * PIPE_BUF];
	ssize_t size = recv(reader, text, sizeof(text) - 1, MSG_DONTWAIT);

	text[size < 0 ? 0 : size] = '\0';
	return text;
}

static void name_as_journal(int fd)
{
	struct stat status;
	char stream[64];

	assert_int_equal(fstat(fd, &status), 0);
	snprintf(stream, sizeof(stream), "%ju:%ju", (uintmax_t)status.st_dev,
		 (uintmax_t)status.st_ino);
	setenv("JOURNAL_STREAM", stream, true);
	cw_log_detect_journal();
}

static void log_at_each_level(void)
{
	cw_log_debug("d");
	cw_log_info("i");
	cw_log_record(NULL, "r");
	cw_log_warning("w");
	cw_log_error("e");
}

static void test_lines_below_the_threshold_are_not_even_formatted(CW_UNUSED void **state)
{
	int evaluated = 0;

	cw_log_debug("%d", ++evaluated);
	assert_int_equal(evaluated, 0);
	log_at_each_level();
	assert_string_equal(logged(), "cpuwarden: i\ncpuwarden: r\n"
				      "cpuwarden: warning: w\ncpuwarden: error: e\n");

	cw_log_threshold = CW_LOG_WARNING;
	log_at_each_level();
	assert_string_equal(logged(), "cpuwarden: warning: w\ncpuwarden: error: e\n");
}

static void test_the_journal_gets_priorities(CW_UNUSED void **state)
{
	const char *line;

	name_as_journal(STDERR_FILENO);
	cw_log_threshold = CW_LOG_DEBUG;
	log_at_each_level();
	assert_string_equal(logged(), "<7>cpuwarden: debug: d\n"
				      "<6>cpuwarden: i\n"
				      "<6>cpuwarden: r\n"
				      "<4>cpuwarden: warning: w\n"
				      "<3>cpuwarden: error: e\n");

	cw_log_use_json(true);
	cw_log_warning("w");
	line = logged();
	assert_memory_equal(line, "<4>{", 4);
	assert_mentions(line, "\"warning\"");
}

static void test_a_redirected_child_of_a_service_writes_none(CW_UNUSED void **state)
{
	name_as_journal(saved_stderr);
	cw_log_warning("w");
	assert_string_equal(logged(), "cpuwarden: warning: w\n");
}

static void test_a_relayed_line_is_whole_and_keeps_its_priority(CW_UNUSED void **state)
{
	char lines[2 * PIPE_BUF];
	const char *line;
	ssize_t size;
	int ends[2];

	name_as_journal(STDERR_FILENO);
	assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
	cw_log_divert(ends[1]);
	cw_log_warning("%*s", 2 * PIPE_BUF, "w");
	cw_log_divert(STDERR_FILENO);
	size = read(ends[0], lines, sizeof(lines));
	assert_int_equal(close(ends[0]) | close(ends[1]), 0);
	assert_int_equal(size, PIPE_BUF);

	cw_log_relay(lines, (size_t)size);
	line = logged();
	assert_memory_equal(line, "<4>cpuwarden: warning: ", 23);
	assert_ptr_equal(strchr(line, '\n'), line + PIPE_BUF - 1);
}

static void test_a_stalled_journal_costs_lines_and_not_time(CW_UNUSED void **state)
{
	uint64_t start = cw_now();

	name_as_journal(STDERR_FILENO);
	cw_log_limit_waiting();
	alarm(20);
	while (cw_log_lost() < 1000)
		cw_log_warning("w");
	assert_in_range(cw_now() - start, 0, 5 * CW_SECOND);

	while (*logged())
		continue;
	cw_log_error("e");
	assert_string_equal(logged(), "<3>cpuwarden: error: e\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		log_test(test_lines_below_the_threshold_are_not_even_formatted),
		log_test(test_the_journal_gets_priorities),
		log_test(test_a_redirected_child_of_a_service_writes_none),
		log_test(test_a_relayed_line_is_whole_and_keeps_its_priority),
		log_test(test_a_stalled_journal_costs_lines_and_not_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
