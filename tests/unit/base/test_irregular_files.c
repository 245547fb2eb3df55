/* A reader that waits for a FIFO's writer is ended by the alarm. */
#include "support/scratch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/document.h"
#include "base/file.h"
#include "base/socket.h"
#include "base/store.h"
#include "kube/kubelet_checkpoint.h"
#include "kube/manifest.h"
#include "settings/settings.h"

static int read_document(struct cw_error *error)
{
	CW_AUTO(cw_document_free) struct cw_document *document = NULL;

	return cw_document_read("d/a.yaml", &document, error);
}

static int read_store(struct cw_error *error)
{
	return cw_store_read("d", "a.yaml", 1, &(json_t *){ NULL }, error);
}

static int read_kubelets_checkpoint(struct cw_error *error)
{
	return cw_kubelet_checkpoint_read("d/a.yaml", &(struct cw_kubelet_checkpoint){ 0 }, error);
}

static int read_manifests(struct cw_error *error)
{
	CW_AUTO(cw_manifest_clear) struct cw_manifest manifest = { 0 };

	return cw_manifest_read(&manifest, "d", error);
}

static int read_settings_of(char *kubelets_flag, struct cw_error *error)
{
	CW_AUTO(cw_setting_flags_free) struct cw_setting_flags *flags = NULL;
	struct cw_settings settings;

	assert_int_equal(cw_setting_flags_new(&flags), 0);
	return cw_settings_resolve(flags, (char *[]){ "kubelet", kubelets_flag, NULL }, ".",
				   &settings, error);
}

static int read_kubelets_config(struct cw_error *error)
{
	return read_settings_of("--config=d/a.yaml", error);
}

static int read_kubelets_drop_ins(struct cw_error *error)
{
	return read_settings_of("--config-dir=d", error);
}

static void test_what_is_no_regular_file_is_refused_at_once(CW_UNUSED void **state)
{
	static const char *const targets[] = { "../fifo", "../socket", "/dev/zero" };
	static int (*const readers[])(struct cw_error *) = {
		read_document,  read_store,           read_kubelets_checkpoint,
		read_manifests, read_kubelets_config, read_kubelets_drop_ins,
	};
	CW_AUTO_CLOSE int listener = cw_socket_listen(".", "socket");

	assert_true(listener >= 0);
	assert_int_equal(mkfifo("fifo", 0600) | mkdir("d", 0700) | symlink("a.yaml", "d/a.conf"),
			 0);
	for (size_t i = 0; i < CW_ARRAY_SIZE(targets); i++) {
		assert_int_equal(symlink(targets[i], "d/a.yaml"), 0);
		for (size_t j = 0; j < CW_ARRAY_SIZE(readers); j++) {
			struct cw_error error = { "" };

			assert_int_equal(readers[j](&error), -CW_ENOTREGULAR);
			assert_mentions(error.message, "d/a.");
			assert_mentions(error.message, ": Not a regular file");
		}
		assert_int_equal(unlink("d/a.yaml"), 0);
	}
}

static void test_the_null_device_is_an_empty_file(CW_UNUSED void **state)
{
	CW_AUTO_FREE char *content = NULL;

	assert_int_equal(cw_file_read(AT_FDCWD, "/dev/null", 1, &content, NULL), 0);
	assert_string_equal(content, "");
}

static void test_an_argument_may_be_a_pipe(CW_UNUSED void **state)
{
	CW_AUTO(cw_document_free) struct cw_document *document = NULL;
	struct cw_error error;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], "word", 4), 4);
	cw_close(&ends[1]);
	assert_int_equal(cw_document_read_argument(CW_FD_PATH(ends[0]), &document, &error), 0);
	assert_true(cw_field_is(cw_field_item(cw_document_roots(document), 0), "word"));
	cw_close(&ends[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_what_is_no_regular_file_is_refused_at_once),
		scratch_test(test_the_null_device_is_an_empty_file),
		scratch_test(test_an_argument_may_be_a_pipe),
	};

	(void)alarm(60);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
