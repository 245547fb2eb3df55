#include "support/scratch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "report/history.h"

#define FIRST_LOSSES "data/history/v1/losses-00000001.jsonl"
#define PATIENCE_NS (60 * CW_SECOND)

struct reading {
	json_int_t first, last, count, gaps;
	unsigned int damaged;
};

static int count(void *context, const char *line, size_t length)
{
	json_auto_t *record = json_loadb(line, length, 0, NULL);
	json_int_t number = json_integer_value(cw_json_at(record, "n"));
	struct reading *reading = context;

	if (!record) {
		reading->damaged++;
		return 0;
	}
	if (!reading->count++)
		reading->first = number;
	else
		reading->gaps += number != reading->last + 1;
	reading->last = number;
	return 0;
}

static struct reading read_all(enum cw_stream stream)
{
	CW_AUTO(cw_segments_close) struct cw_segments segments = { 0 };
	struct reading reading = { 0 };
	struct cw_error error;

	assert_int_equal(cw_segments_open(&segments, "data", stream, &error), 0);
	assert_int_equal(cw_segments_read(&segments, count, &reading), 0);
	return reading;
}

static struct cw_history *open_history(void)
{
	struct cw_history *history;
	struct cw_error error;

	assert_int_equal(cw_history_new("data", &history, &error), 0);
	return history;
}

static void add(struct cw_history *history, enum cw_stream stream, int number, int padding)
{
	json_auto_t *record =
		json_pack("{si so}", "n", number, "text", json_sprintf("%*s", padding, ""));

	cw_history_add(history, stream, record);
}

static int await_result(struct cw_history *history)
{
	uint64_t since = cw_now();
	int r;

	while ((r = cw_history_result(history)) == -EINPROGRESS && cw_now() - since < PATIENCE_NS)
		(void)poll(NULL, 0, 1);
	return r;
}

static void test_it_outlasts_its_writer(CW_UNUSED void **state)
{
	struct cw_history *history = open_history();
	struct reading reading;

	cw_history_free(&history);
	assert_false(cw_file_exists("data"));
	assert_int_equal(read_all(CW_STREAM_LOSSES).count, 0);
	for (int number = 1; number <= 3; number++) {
		history = open_history();
		add(history, CW_STREAM_LOSSES, number, 0);
		cw_history_free(&history);
	}
	reading = read_all(CW_STREAM_LOSSES);
	assert_true(reading.first == 1 && reading.last == 3 && !reading.gaps && !reading.damaged);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static void test_a_flood_costs_only_the_oldest_of_its_own_stream(CW_UNUSED void **state)
{
	CW_AUTO(cw_history_free) struct cw_history *history = open_history();
	struct dirent **entries;
	struct reading reading;
	int files;

	add(history, CW_STREAM_LOSSES, 1, 0);
	for (int number = 1; number <= 400; number++) {
		add(history, CW_STREAM_EVENTS, number, 60000);
		assert_int_equal(await_result(history), 0);
	}
	reading = read_all(CW_STREAM_EVENTS);
	assert_true(reading.last == 400 && !reading.gaps && !reading.damaged);
	assert_in_range(reading.count * 60000, 14 << 20, 16 << 20);
	assert_int_equal(read_all(CW_STREAM_LOSSES).count, 1);

	files = scandir("data/history/v1", &entries, is_visible, NULL);
	assert_int_equal(files, cw_segment_count(CW_STREAM_EVENTS) + 1);
	while (files--)
		free(entries[files]);
	free(entries);
}

static void test_a_torn_line_costs_only_itself(CW_UNUSED void **state)
{
	struct cw_history *history = open_history();
	struct reading reading;

	scratch_write(FIRST_LOSSES, "{\"n\":1}\n{\"n\":77,\"te");
	/* After a loss of power a file can end in zeros. */
	assert_int_equal(truncate(FIRST_LOSSES, 4096), 0);
	scratch_write("data/history/v1/losses-00000002.jsonl.bak", "{\"n\":78}\n");
	scratch_write("data/history/v2/losses-00000009.jsonl", "{\"n\":79}\n");
	add(history, CW_STREAM_LOSSES, 2, 0);
	cw_history_free(&history);
	reading = read_all(CW_STREAM_LOSSES);
	assert_true(reading.count == 2 && reading.last == 2 && reading.damaged == 1);
}

static void test_writing_goes_on_when_there_is_room_again(CW_UNUSED void **state)
{
	CW_AUTO(cw_history_free) struct cw_history *history = open_history();
	struct rlimit before;
	struct reading reading;
	int r;

	(void)signal(SIGXFSZ, SIG_IGN);
	(void)getrlimit(RLIMIT_FSIZE, &before);
	add(history, CW_STREAM_LOSSES, 1, 0);
	assert_int_equal(await_result(history), 0);
	(void)setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100, before.rlim_max });
	add(history, CW_STREAM_LOSSES, 2, 200);
	add(history, CW_STREAM_LOSSES, 3, 0);
	r = await_result(history);
	(void)setrlimit(RLIMIT_FSIZE, &before);
	assert_int_equal(r, -EFBIG);

	add(history, CW_STREAM_LOSSES, 4, CW_HISTORY_QUEUE_SIZE);
	add(history, CW_STREAM_LOSSES, 5, 0);
	assert_int_equal(await_result(history), 0);
	assert_int_equal(cw_history_dropped(history), 3);
	reading = read_all(CW_STREAM_LOSSES);
	assert_true(reading.count == 2 && reading.last == 5 && reading.damaged == 1);
}

static void test_removing_takes_every_version_and_follows_no_link(CW_UNUSED void **state)
{
	struct cw_error error;

	scratch_write(FIRST_LOSSES, "{}\n");
	scratch_write("data/history/v2/other", "");
	scratch_write("data/pins.json", "");
	assert_int_equal(symlink("..", "data/history/link"), 0);
	assert_int_equal(cw_segments_remove("data", &error), 0);
	assert_false(cw_file_exists("data/history"));
	assert_true(cw_file_exists("data/pins.json"));
	assert_int_equal(cw_segments_remove("data", &error), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_it_outlasts_its_writer),
		scratch_test(test_a_flood_costs_only_the_oldest_of_its_own_stream),
		scratch_test(test_a_torn_line_costs_only_itself),
		scratch_test(test_writing_goes_on_when_there_is_room_again),
		scratch_test(test_removing_takes_every_version_and_follows_no_link),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
