#include "support/apiserver.h"

#include <sys/stat.h>

#include "settings/record.h"
#include "settings/watch.h"

#define RESERVING(cpus) "reservedSystemCPUs: " cpus "\n"

static void start(struct cw_node_settings *settings, struct cw_settings_watch *watch, char *path)
{
	char *argv[] = { "agent", "--config", path, NULL };

	assert_int_equal(cw_node_settings_parse(settings, (struct cw_usage){ 0 }, 3, argv), 3);
	settings->digest = cw_settings_digest(settings->flags, NULL, "");
	cw_settings_watch_start(watch, settings);
}

/* Which of the next three polls tell of a change. */
static void assert_polls(struct cw_settings_watch *watch, const char *wanted)
{
	char told[4] = "";

	for (int i = 0; i < 3; i++)
		told[i] = cw_settings_watch_poll(watch) ? 'x' : '.';
	assert_string_equal(told, wanted);
}

static void test_a_change_is_told_once_it_has_settled(CW_UNUSED void **state)
{
	CW_AUTO(cw_node_settings_clear) struct cw_node_settings settings = { 0 };
	struct cw_settings_watch watch;

	/* As kubelet lays a ConfigMap out, and replaces it. */
	scratch_write("old/a.conf", RESERVING("0"));
	scratch_write("new/a.conf", RESERVING("1"));
	scratch_write("folder/other", "");
	assert_int_equal(symlink("old", "data") + symlink("../data/a.conf", "folder/a.conf"), 0);
	start(&settings, &watch, "folder");
	assert_polls(&watch, "...");

	assert_int_equal(symlink("new", "next") + rename("next", "data"), 0);
	assert_polls(&watch, ".x.");
	scratch_write("folder/deeper/b.conf", "");
	assert_polls(&watch, ".x.");
}

static void test_a_pipe_is_never_read_again(CW_UNUSED void **state)
{
	CW_AUTO(cw_node_settings_clear) struct cw_node_settings settings = { 0 };
	struct cw_settings_watch watch;

	scratch_write("pipe", "");
	start(&settings, &watch, "pipe");
	assert_int_equal(unlink("pipe") + mkfifo("pipe", 0600), 0);
	assert_polls(&watch, "...");
}

static void test_a_record_of_version_1_needs_none_of_its_files(CW_UNUSED void **state)
{
	CW_AUTO(cw_node_settings_clear) struct cw_node_settings settings = { 0 };
	json_auto_t
		*again = NULL,
		*record = json_from(
			"{'version':1,'arguments':['--config','gone','--shield=irq'],'settings':["
			"{'key':'cpuManagerPolicyOptions','name':'newer','value':'1','origin':'k:1'"
			",'kubelets':true},"
			"{'key':'cpuManagerPolicyOptions','name':'full-pcpus-only','value':'true','"
			"origin':'gone:1','kubelets':false},"
			"{'key':'reservedSystemCPUs','name':'','value':'2-3','origin':'gone:2','"
			"kubelets':false}]}");
	const struct cw_policy_config *policy = &settings.kubelet_style.policy;
	struct cw_error error;

	assert_int_equal(cw_settings_from_record(&settings, record, &error), 0);
	assert_int_equal(cw_settings_resolve_and_list(settings.flags, NULL, "",
						      &settings.kubelet_style, &settings.gathered,
						      &error),
			 0);
	assert_true(settings.shields[CW_SHIELD_IRQ] && policy->full_pcpus_only);
	assert_string_equal(CW_CPULIST(&policy->reserved_cpus), "2-3");
	again = cw_settings_record(&settings, settings.gathered);
	assert_true(json_equal(again, record));
}

static void test_flags_that_cannot_work_together_are_refused(CW_UNUSED void **state)
{
	static struct {
		char *argv[6];
		const char *cause;
	} rows[] = {
		{ { "agent", "--dra", "--allocator=agent" }, "--dra needs the API server" },
		{ { "agent", "--taint=remove" }, "--taint needs the API server" },
		{ { "agent", "--dra", "--node-name=n" }, "--dra needs --allocator agent" },
		{ { "agent", "--dra", "--node-name=n", "--allocator=agent", "--nri-socket=" },
		  "needs NRI" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO(cw_node_settings_clear) struct cw_node_settings settings = { 0 };
		struct cw_error error = { "" };
		int argc = 0;

		while (rows[i].argv[argc])
			argc++;
		assert_int_equal(cw_node_settings_read_flags(&settings, (struct cw_usage){ 0 },
							     argc, rows[i].argv, &error),
				 -EINVAL);
		assert_mentions(error.message, rows[i].cause);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_a_change_is_told_once_it_has_settled),
		scratch_test(test_a_pipe_is_never_read_again),
		scratch_test(test_a_record_of_version_1_needs_none_of_its_files),
		scratch_test(test_flags_that_cannot_work_together_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
