/* After bad usage, systemd does not start the agent again. Kubelet's mistakes may pass. */
#include "support/scratch.h"

#include "settings/node_settings.h"

static int resolve(char *flag, char *kubelets_flag, struct cw_error *error)
{
	CW_AUTO(cw_node_settings_clear) struct cw_node_settings settings = { 0 };
	char *argv[] = { "agent", "--allocator=agent", flag, NULL };
	struct cw_kubelet kubelet = { .argv = (char *[]){ "kubelet", kubelets_flag, NULL },
				      .root = "." };
	struct cw_settings_update update = { 0 };
	int r;

	assert_true(cw_node_settings_read_flags(&settings, (struct cw_usage){ 0 }, 3, argv, error) >
		    0);
	r = cw_node_settings_reload(&settings, &kubelet, NULL, &update, error);
	json_decref(update.gathered);
	return r;
}

static void test_a_mistake_is_bad_usage_only_if_it_is_ours(CW_UNUSED void **state)
{
	static const struct {
		char *ours, *kubelets;
		bool is_usage;
		const char *cause;
	} rows[] = {
		{ "--config=missing", "--reserved-cpus=0", true, "missing" },
		{ "--reserved-cpus=0", "--config=missing", false, "missing" },
		{ "--config=bad", "--v=2", true, "not a CPU list" },
		{ "--log-level=info", "--config=bad", false, "not a CPU list" },
		{ "--cgroup-root=/a/..", "--reserved-cpus=0", true, "plain path" },
		{ "--reserved-cpus=0", "--cgroup-root=/a/..", false, "plain path" },
		{ "--mixed-cpus=x", "--reserved-cpus=0", true, "--mixed-cpus" },
		{ "--reserved-cpus=1023", "--topology-manager-scope=pod", true, "1023" },
		{ "--topology-manager-scope=pod", "--reserved-cpus=1023", false, "1023" },
		{ "--exclusive-cpus=1023", "--reserved-cpus=0", true, "1023" },
		{ "--log-level=info", "--v=2", true, "reserved" },
	};

	scratch_write("bad", "reservedSystemCPUs: x\n");
	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_error error = { "" };
		int r = resolve(rows[i].ours, rows[i].kubelets, &error);

		assert_mentions(error.message, rows[i].cause);
		if (r >= 0 || (r == -CW_EUSAGE) != rows[i].is_usage)
			fail_msg("row %zu gave %d: %s", i, r, error.message);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_a_mistake_is_bad_usage_only_if_it_is_ours),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
