#include "support/scratch.h"

#include <argz.h>

#include "base/cleanup.h"
#include "kube/distribution.h"

#define K3S "var/lib/rancher/k3s/agent/"
#define K3S_CONFIG "etc/rancher/k3s/config.yaml"
#define MICROK8S "var/snap/microk8s/current/args/kubelet"

static void test_command_lines(CW_UNUSED void **state)
{
	static const struct {
		const char *line; /* with | between words */
		const char *files[4][2];
	} rows[] = {
		{ "", { { "etc/hosts", "" } } },
		{ "kubelet|--config=/var/lib/kubelet/config.yaml",
		  { { "var/lib/kubelet/config.yaml", "" } } },
		{ "kubelet|--config=/etc/kubernetes/kubelet/config.json",
		  { { "etc/kubernetes/kubelet/config.json", "" } } },
		{ "kubelet|--reserved-cpus=0-1|--v=2|--config-dir=/" K3S "etc/kubelet.conf.d",
		  { { K3S "etc/kubelet.conf.d/00.conf", "" },
		    { K3S_CONFIG, "token: x\nkubelet-arg:\n- reserved-cpus=0-1\n- --v=2\n" } } },
		{ "kubelet|--a=1",
		  { { K3S "x", "" }, { K3S_CONFIG, "\xef\xbb\xbfkubelet-arg: a=1\r\n" } } },
		{ "kubelet|--b=2|--c=3",
		  { { K3S "x", "" },
		    { K3S_CONFIG, "kubelet-arg: [a=1]" },
		    { K3S_CONFIG ".d/2.yml", "kubelet-arg+: [c=3]" },
		    { K3S_CONFIG ".d/1.yaml", "kubelet-arg: [b=2]" } } },
		{ "kubelet|--b=2",
		  { { K3S "x", "" },
		    { K3S_CONFIG, "kubelet-arg: [a=1" },
		    { K3S_CONFIG ".d/1.yaml", "kubelet-arg+: b=2" },
		    { K3S_CONFIG ".d/1.yaml.bak", "kubelet-arg: c=3" } } },
		{ "kubelet", { { K3S "x", "" }, { K3S_CONFIG, "# nothing\n" } } },
		{ "kubelet|--reserved-cpus=0-1|--config|/var/snap/microk8s/current/a|"
		  "--root-dir=/var/snap/microk8s/common/b",
		  { { MICROK8S, "  # --reserved-cpus=7\n--reserved-cpus=\"0-1\"\r\n\n"
				"--config '${SNAP_DATA}/a'\n--root-dir=$SNAP_COMMON/b" } } },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO(cw_distribution_clear) struct cw_distribution found = { 0 };
		char root[16], path[256];

		snprintf(root, sizeof(root), "%zu", i);
		for (size_t j = 0; j < CW_ARRAY_SIZE(rows[i].files) && rows[i].files[j][0]; j++) {
			snprintf(path, sizeof(path), "%s/%s", root, rows[i].files[j][0]);
			scratch_write(path, rows[i].files[j][1]);
		}
		assert_int_equal(cw_distribution_find(root, &found), 0);
		argz_stringify(found.words, found.size, '|');
		assert_string_equal(found.words ?: "", rows[i].line);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { scratch_test(test_command_lines) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
