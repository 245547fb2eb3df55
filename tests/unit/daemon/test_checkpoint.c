#include "support/scratch.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/json.h"
#include "daemon/checkpoint.h"

/* Every later release must go on reading this file, so it never changes. */
#define SAMPLE_FILE "tests/unit/daemon/checkpoint-1.json"

static char *sample;

static int read_sample(CW_UNUSED void **state)
{
	return cw_file_read(AT_FDCWD, SAMPLE_FILE, 4096, &sample, NULL);
}

static int free_sample(CW_UNUSED void **state)
{
	cw_free(&sample);
	return 0;
}

static int load(struct cw_checkpoint *checkpoint)
{
	return cw_checkpoint_load(AT_FDCWD, checkpoint, &(struct cw_error){ "" });
}

static void assert_loads_as_sample(void)
{
	static const struct {
		const char *container;
		enum cw_container_kind kind;
		const char *cpus, *promised;
	} rows[] = {
		{ "migrate", CW_CONTAINER_INIT, "2-3", "2-3" },
		{ "proxy", CW_CONTAINER_SIDECAR, "1023", "1023" },
		{ "caf\u00e9 \"db\"\n", CW_CONTAINER_APP, "2-5,64", "2-3" },
	};
	CW_AUTO(cw_checkpoint_clear) struct cw_checkpoint checkpoint = { 0 };

	assert_int_equal(load(&checkpoint), 0);
	assert_int_equal(checkpoint.count, CW_ARRAY_SIZE(rows));
	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		const struct cw_assignment *each = &checkpoint.assignments[i];

		assert_string_equal(each->pod_uid, "5f0c1e7a-93b2-4d61-8a47-0e2d6c9b3f15");
		assert_string_equal(each->container, rows[i].container);
		assert_int_equal(each->kind, rows[i].kind);
		assert_string_equal(CW_CPULIST(&each->cpus), rows[i].cpus);
		assert_string_equal(CW_CPULIST(&each->promised), rows[i].promised);
	}
}

static void test_format_1_is_read_and_survives_a_save(CW_UNUSED void **state)
{
	CW_AUTO(cw_checkpoint_clear) struct cw_checkpoint checkpoint = { 0 };
	CW_AUTO_FREE char *saved = NULL;

	scratch_write(CW_CHECKPOINT_FILE, sample);
	assert_loads_as_sample();
	assert_int_equal(load(&checkpoint), 0);
	assert_int_equal(unlink(CW_CHECKPOINT_FILE), 0);
	assert_int_equal(cw_checkpoint_save(AT_FDCWD, &checkpoint), 0);
	assert_loads_as_sample();
	assert_int_equal(cw_file_read(AT_FDCWD, CW_CHECKPOINT_FILE, 4096, &saved, NULL), 0);
	/* The sample alone ends with a newline. */
	assert_int_equal(strlen(saved) + 1, strlen(sample));
	assert_memory_equal(saved, sample, strlen(saved));
}

static void test_an_empty_checkpoint_is_not_a_missing_one(CW_UNUSED void **state)
{
	CW_AUTO(cw_checkpoint_clear) struct cw_checkpoint checkpoint = { 0 };

	assert_int_equal(load(&checkpoint), -ENOENT);
	assert_int_equal(cw_checkpoint_save(AT_FDCWD, &checkpoint), 0);
	assert_int_equal(load(&checkpoint), 0);
	assert_int_equal(checkpoint.count, 0);
}

static void test_layout_does_not_matter(CW_UNUSED void **state)
{
	json_auto_t *file = json_loads(sample, 0, NULL);

	assert_int_equal(json_dump_file(file, CW_CHECKPOINT_FILE,
					JSON_INDENT(4) | JSON_SORT_KEYS | JSON_ENSURE_ASCII),
			 0);
	assert_loads_as_sample();
}

static void test_damage_is_named(CW_UNUSED void **state)
{
	static const struct {
		const char *from, *to; /* of one length */
		int code;
		const char *cause;
	} rows[] = {
		{ "2-5,64", "2-5,65", -EBADMSG, "checksum" },
		{ "checksum", "checksun", -EBADMSG, "checksum" },
		{ "state", "stale", -EBADMSG, "checksum" },
		{ "\"version\": 1", "\"version\": 0", -EBADMSG, "no version" },
		{ "\"version\": 1", "\"version\"; 1", -EBADMSG, "line 2" },
		{ "\"version\": 1", "\"version\":99", -EPROTONOSUPPORT, "newer release" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO_FREE char *text = strdup(sample);
		struct cw_checkpoint checkpoint = { 0 };
		struct cw_error error;

		memmove(strstr(text, rows[i].from), rows[i].to, strlen(rows[i].from));
		scratch_write(CW_CHECKPOINT_FILE, text);
		assert_int_equal(cw_checkpoint_load(AT_FDCWD, &checkpoint, &error), rows[i].code);
		assert_mentions(error.message, rows[i].cause);
		assert_null(checkpoint.assignments);
	}
}

static void test_a_file_that_is_cut_anywhere_is_damaged(CW_UNUSED void **state)
{
	scratch_write(CW_CHECKPOINT_FILE, sample);
	for (off_t size = strrchr(sample, '}') - sample; size >= 0; size--) {
		assert_int_equal(truncate(CW_CHECKPOINT_FILE, size), 0);
		assert_int_equal(load(&(struct cw_checkpoint){ 0 }), -EBADMSG);
	}
}

static void test_a_kept_copy_outlasts_the_next_save(CW_UNUSED void **state)
{
	const char *copy;

	scratch_write(CW_CHECKPOINT_FILE, sample);
	copy = cw_checkpoint_keep_copy(AT_FDCWD);
	assert_int_equal(cw_checkpoint_save(AT_FDCWD, &(struct cw_checkpoint){ 0 }), 0);
	assert_int_equal(rename(copy, CW_CHECKPOINT_FILE), 0);
	assert_loads_as_sample();
}

static void test_one_agent_holds_the_state(CW_UNUSED void **state)
{
	struct cw_error error;
	CW_AUTO_CLOSE int fd = cw_state_dir_lock(".", &error);

	assert_true(fd >= 0);
	assert_int_equal(cw_state_dir_lock(".", &error), -EBUSY);
	assert_mentions(error.message, "another agent");
}

static void test_removal_spares_what_is_not_ours(CW_UNUSED void **state)
{
	CW_AUTO_CLOSE int fd = -1;

	scratch_write("state/" CW_CHECKPOINT_FILE, sample);
	scratch_write("state/" CW_PAUSE_FILE, "");
	scratch_write("state/theirs", "");
	fd = cw_state_dir_lock("state", &(struct cw_error){ "" });
	cw_checkpoint_keep_copy(fd);

	cw_state_dir_remove(fd, "state");
	assert_int_equal(unlink("state/theirs"), 0);
	cw_state_dir_remove(fd, "state");
	assert_int_equal(access("state", F_OK), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_format_1_is_read_and_survives_a_save),
		scratch_test(test_an_empty_checkpoint_is_not_a_missing_one),
		scratch_test(test_layout_does_not_matter),
		scratch_test(test_damage_is_named),
		scratch_test(test_a_file_that_is_cut_anywhere_is_damaged),
		scratch_test(test_a_kept_copy_outlasts_the_next_save),
		scratch_test(test_one_agent_holds_the_state),
		scratch_test(test_removal_spares_what_is_not_ours),
	};

	return cmocka_run_group_tests(tests, read_sample, free_sample);
}
