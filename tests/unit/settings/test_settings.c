#include "support/scratch.h"

#include "settings/settings.h"

#define MAX_WORDS 16
#define KIND "kind: KubeletConfiguration\n"

#define INIT "kind: InitConfiguration\nnodeRegistration: {kubeletExtraArgs: "
#define JOIN "kind: JoinConfiguration\nnodeRegistration: {kubeletExtraArgs: "
#define PROFILE "kind: PerformanceProfile\n"
#define SNIPPET(json) "metadata: {annotations: {kubeletconfig.experimental: '" json "'}}\n"

struct row {
	const char *file;            /* the content of ./c */
	const char *flags, *kubelet; /* split at spaces */
	const char *expected;        /* part of the summary, or of the message */
};

static int split(char *line, char *words[MAX_WORDS])
{
	int count = 1;

	words[0] = "test";
	while (line && *line)
		words[count++] = strsep(&line, " ");
	words[count] = NULL;
	return count;
}

static void summarise(const struct cw_settings *settings, struct cw_error *summary)
{
	const struct cw_policy_config *policy = &settings->policy;

	cw_error_format(summary, "%s [%s] %jdm full=%d strict=%d %jdms qos=%d %s:%s %s",
			cw_cpu_policy_name(policy->cpu_policy), CW_CPULIST(&policy->reserved_cpus),
			(intmax_t)policy->reserved_milli, policy->full_pcpus_only,
			policy->strict_cpu_reservation,
			(intmax_t)settings->reconcile_period_us / 1000, settings->cgroups_per_qos,
			settings->cgroup_driver, settings->cgroup_root,
			cw_topology_policy_name(policy->topology_policy));
}

static void check(const struct row *row, bool succeeds)
{
	CW_AUTO(cw_setting_flags_free) struct cw_setting_flags *flags = NULL;
	CW_AUTO_FREE char *ours = strdup(row->flags ?: "");
	CW_AUTO_FREE char *theirs = strdup(row->kubelet ?: "");
	char *argv[MAX_WORDS], *kubelet_argv[MAX_WORDS];
	const struct cw_option *tables[2] = { NULL };
	int argc = split(ours, argv), r;
	struct cw_settings settings;
	struct cw_error result;

	scratch_write("c", row->file ?: "");
	split(theirs, kubelet_argv);
	assert_int_equal(cw_setting_flags_new(&flags), 0);
	tables[0] = cw_setting_flags_options(flags);
	assert_int_equal(cw_options_parse(&(struct cw_usage){ .tables = tables }, argc, argv),
			 argc);
	r = cw_settings_resolve(flags, row->kubelet ? kubelet_argv : NULL, ".", &settings, &result);
	if (r == 0)
		summarise(&settings, &result);
	assert_mentions(result.message, row->expected);
	assert_int_equal(r == 0, succeeds);
}

#define check_all(rows, succeeds)                                                                  \
	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)                                           \
	check(&(rows)[i], succeeds)

static void test_defaults_and_flags(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		{ NULL, "", NULL, "static [] 1000m full=0 strict=0 10000ms qos=1 :" },
		{ NULL, "--cpu-manager-policy none", NULL, "none [] 0m" },
		{ NULL, "--reserved-cpus 0,4", NULL, "[0,4] 0m" },
		{ NULL, "--kube-reserved cpu=500m,memory=1Gi --system-reserved cpu=1", NULL,
		  "1500m" },
		{ NULL, "--kube-reserved memory=1Gi", NULL, " 1000m" },
		{ NULL,
		  "--cpu-manager-policy-options full-pcpus-only=true --cpu-manager-policy-options "
		  "strict-cpu-reservation=1",
		  NULL, "full=1 strict=1" },
		{ NULL, "--cgroups-per-qos=false --cgroup-driver systemd --cgroup-root /x", NULL,
		  "qos=0 systemd:/x" },
		{ NULL, "--topology-manager-policy-options nonsense=1", NULL, "static" },
	};

	check_all(rows, true);
}

static void test_files(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		{ KIND "maxPods: 10\nlogging: {verbosity: 0}", "--config c", NULL,
		  "static [] 1000m" },
		{ "reservedSystemCPUs: 3", "--config c", NULL, "[3]" },
		{ "reservedSystemCPUs: 3", "--reserved-cpus 1 --config c", NULL, "[1]" },
		{ "cpuManagerPolicyOptions: {full-pcpus-only: true}", "--config c", NULL,
		  "full=1" },
		{ "cpuManagerPolicyOptions: {full-pcpus-only: true}",
		  "--config c --cpu-manager-policy-options strict-cpu-reservation=true", NULL,
		  "full=0 strict=1" },
		{ "nodeStatusUpdateFrequency: 4s\ncpuManagerReconcilePeriod: 0s", "--config c",
		  NULL, " 4000ms" },
		{ "nodeStatusUpdateFrequency: 4s\ncpuManagerReconcilePeriod: 1s", "--config c",
		  NULL, " 1000ms" },
		{ "{\"kubeletconfig\": {\"reservedSystemCPUs\": \"2\"}}", "--config c", NULL,
		  "[2]" },
		{ "kind: KubeletConfig\nspec: {kubeletConfig: {reservedSystemCPUs: 2}}",
		  "--config c", NULL, "[2]" },
		{ "kind: NodeConfig\nspec: {kubelet: {config: {reservedSystemCPUs: 2}}}",
		  "--config c", NULL, "[2]" },
		{ "kind: ConfigMap\ndata:\n  kubelet: |\n    reservedSystemCPUs: 2", "--config c",
		  NULL, "[2]" },
		{ "kind: InitConfiguration\n---\n" KIND "reservedSystemCPUs: 2", "--config c", NULL,
		  "[2]" },
	};

	check_all(rows, true);
}

static void test_flags_in_a_file_win_over_its_keys(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ INIT "{reserved-cpus: 0-3, v: 2}}\n---\n" KIND "reservedSystemCPUs: 1", "[0-3]" },
		{ KIND "reservedSystemCPUs: 1\n---\n" JOIN "{reserved_cpus: 0-3}}", "[0-3]" },
		{ INIT "{v: 2}}\n---\n" JOIN "{v: 2}}\n---\n" KIND "reservedSystemCPUs: 1", "[1]" },
		{ INIT
		  "[{name: kube-reserved, value: cpu=2}, {name: system-reserved, value: cpu=1}]}",
		  "[] 3000m" },
		{ "kind: NodeConfig\nspec: {kubelet: {flags: [--reserved-cpus=1], config: "
		  "{reservedSystemCPUs: 2}}}",
		  "[1]" },
		{ "kind: NodeConfig\nspec: {kubelet: {flags: [--v=2 --reserved-cpus 3]}}", "[3]" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		check(&(struct row){ rows[i][0], "--config c", NULL, rows[i][1] }, true);
}

static void test_talos(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "machine: {kubelet: {extraConfig: {cpuManagerPolicy: static}}}",
		  "static [] 50m" },
		{ "machine: {kubelet: {extraConfig: {kubeReserved: {cpu: 1}}}}", "[] 1050m" },
		{ "machine: {kubelet: {extraConfig: {systemReserved: {cpu: 2}}}}", "[] 2000m" },
		{ "machine: {kubelet: {extraArgs: {reserved-cpus: 2}}}\n---\nkind: HostnameConfig",
		  "[2]" },
		{ "kind: KubeletConfig\nconfig: {reservedSystemCPUs: 1}\nextraArgs: "
		  "{cpu-manager-policy-options: [full-pcpus-only=true, "
		  "strict-cpu-reservation=true]}",
		  "[1] 50m full=1 strict=1" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		check(&(struct row){ rows[i][0], "--config c", NULL, rows[i][1] }, true);
}

static void test_performance_profiles(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ PROFILE "spec: {cpu: {reserved: 0-1, isolated: 2-7}}",
		  "static [0-1] 0m full=0 strict=0 5000ms qos=1 : best-effort" },
		{ PROFILE "spec: {cpu: {reserved: 0}, numa: {topologyPolicy: restricted}}",
		  "full=0 strict=0 5000ms qos=1 : restricted" },
		{ PROFILE "spec: {cpu: {reserved: 0}, numa: {topologyPolicy: single-numa-node}}",
		  "full=1 strict=0 5000ms qos=1 : single-numa-node" },
		{ PROFILE SNIPPET(
			  "{\"cpuManagerPolicyOptions\": {\"full-pcpus-only\": \"false\"}, "
			  "\"reservedSystemCPUs\": \"5\"}") "spec: {cpu: {reserved: 0}, numa: "
							    "{topologyPolicy: single-numa-node}}",
		  "[0] 0m full=0" },
		{ PROFILE "spec: {cpu: {reserved: 0, shared: 1, ovsDpdk: 4}}", "[0,4]" },
		{ PROFILE "spec: {cpu: {reserved: 0, shared: 1}, workloadHints: {mixedCpus: true}}",
		  "[0-1]" },
		{ "kind: List\nitems: [{kind: PerformanceProfile, spec: {cpu: {reserved: 3}}}]",
		  "[3]" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		check(&(struct row){ rows[i][0], "--config c", NULL, rows[i][1] }, true);
}

static void test_the_running_kubelet(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		{ NULL, "", "--v=2", "static [] 0m" },
		{ "cpuManagerPolicy: none\nreservedSystemCPUs: 1", "", "--config /c",
		  "static [1]" },
		{ "reservedSystemCPUs: 1", "", "--reserved_cpus 2 --v 2 --config=/c", "[2]" },
		{ "reservedSystemCPUs: 1", "--config c", "--reserved-cpus=2", "[1]" },
		{ "cgroupsPerQOS: false", "", "--config=c --cgroups-per-qos --cgroup-root=/k",
		  "qos=1 :/k" },
		{ "ReservedSystemCPUs: 1", "",
		  "--config=c --reserved-cpus-x=1 --config-dir=", "[]" },
	};

	check_all(rows, true);
}

static void test_only_kubelet_may_use_words_that_we_lack(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		{ "kubeReserved: {hugepages-2Mi: 1Gi, cpu: 2}", "", "--config c", " 2000m" },
		{ "cpuManagerPolicyOptions: {a-new-one: true, full-pcpus-only: true}", "",
		  "--config c", "full=1" },
		{ "topologyManagerPolicy: a-new-one", "", "--config c", "qos=1 : none" },
		{ "topologyManagerScope: a-new-one", "", "--config c", "static" },
		{ "topologyManagerPolicy: restricted\ntopologyManagerPolicyOptions: {a-new-one: 1}",
		  "", "--config c", "restricted" },
	};

	check_all(rows, true);
	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		check(&(struct row){ rows[i].file, "--config c", "--config c", "c:" }, false);
}

static void test_drop_ins_merge_in_order(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		{ NULL, "--config d", NULL, "[2] 0m full=1 strict=1" },
		{ "cgroupRoot: /k\ncgroupDriver: systemd", "", "--config-dir /d --config /c",
		  "[2] 0m full=1 strict=1 10000ms qos=1 systemd:" },
	};

	scratch_write("d/10.conf", "reservedSystemCPUs: 1\nkubeReserved: {cpu: 1}\n"
				   "cpuManagerPolicyOptions: {full-pcpus-only: true}");
	scratch_write("d/20/a.conf", "cpuManagerPolicyOptions: {strict-cpu-reservation: true}");
	scratch_write("d/30.conf", "# nothing");
	scratch_write("d/9.conf", "reservedSystemCPUs: 2\nkubeReserved: {cpu: null}");
	scratch_write("d/99.conf.bak", "reservedSystemCPUs: 3");
	check_all(rows, true);
}

static void test_refusals_name_the_place(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		{ NULL, "--cpu-manager-policy static", NULL, "needs reserved CPUs" },
		{ NULL,
		  "--cpu-manager-policy none --cpu-manager-policy-options full-pcpus-only=false",
		  NULL, "takes no options" },
		{ NULL, "--cpu-manager-policy-options full-pcpus-only", NULL, "write NAME=VALUE" },
		{ NULL, "--cpu-manager-reconcile-period 0s", NULL, "not a positive duration" },
		{ NULL, "--kube-reserved CPU=1", NULL, "--kube-reserved: 'CPU' cannot" },
		{ NULL, "--cgroup-driver docker", NULL, "use cgroupfs or systemd" },
		{ NULL, "", "--reserved-cpus=3-1", "kubelet's --reserved-cpus: '3-1'" },
		{ NULL, "", "--config=/absent", "cannot read ./absent" },
		{ "", "--config c", NULL, "c is empty" },
		{ NULL, "--config .", NULL, "no *.conf files" },
		{ KIND "reservedSystemCPUs: [0]", "--config c", NULL,
		  "c:2: reservedSystemCPUs must be" },
		{ KIND "kubeReserved:\n  cpu: lots", "--config c", NULL,
		  "c:3: kubeReserved: 'lots'" },
		{ KIND "reservedSystemCpus: 1", "--config c", NULL, "c:2: unknown key" },
		{ "cpu-manager-policy: none", "--config c", NULL,
		  "did you mean 'cpuManagerPolicy'" },
		{ "machine:\n  kubelet: {cpuManagerPolicy: none}", "--config c", NULL,
		  "c:2: cpuManagerPolicy is not read" },
		{ "kind: Pod", "--config c", NULL, "found Pod" },
		{ "kubelet-arg: [reserved-cpus=1]", "--config c", NULL,
		  "no kubelet configuration" },
		{ KIND "---\n" KIND, "--config c", NULL, "c:3: a second" },
		{ INIT "{reserved-cpus: x}}", "--config c", NULL,
		  "c:2: kubelet's --reserved-cpus: 'x'" },
		{ INIT "{reserved-cpu: 1}}", "--config c", NULL, "did you mean 'reserved-cpus'" },
		{ INIT "{reservedSystemCPUs: 1}}", "--config c", NULL,
		  "did you mean 'reserved-cpus'" },
		{ INIT "[{value: 1}]}", "--config c", NULL, "c:2: this flag has no name" },
		{ INIT "--reserved-cpus=1}", "--config c", NULL, "must be a map or a list" },
		{ INIT "{v: 1}}\n---\n" JOIN "{v: 2}}", "--config c", NULL, "c:5: a second set" },
		{ "machine: {kubelet: {extraArgs: {v: 1}, extraconfig: {}}}", "--config c", NULL,
		  "did you mean 'extraConfig'" },
		{ PROFILE "spec: {cpu: {isolated: 1-7}}", "--config c", NULL,
		  "no spec.cpu.reserved" },
		{ PROFILE "spec: {cpu: {reserved: 0-x}}", "--config c", NULL,
		  "c:2: cpu.reserved: '0-x'" },
		{ PROFILE "spec: {cpu: {reserved: 0}, numa: {topologypolicy: restricted}}",
		  "--config c", NULL, "did you mean 'topologyPolicy'" },
		{ PROFILE "spec: {cpu: {reserved: 0}, numa: {topologyPolicy: single}}",
		  "--config c", NULL, "c:2: numa.topologyPolicy: " },
	};

	check_all(rows, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_defaults_and_flags),
		scratch_test(test_files),
		scratch_test(test_flags_in_a_file_win_over_its_keys),
		scratch_test(test_talos),
		scratch_test(test_performance_profiles),
		scratch_test(test_the_running_kubelet),
		scratch_test(test_only_kubelet_may_use_words_that_we_lack),
		scratch_test(test_drop_ins_merge_in_order),
		scratch_test(test_refusals_name_the_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
