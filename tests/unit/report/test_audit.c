#include "support/scratch.h"

#include "base/json.h"
#include "report/audit.h"

#define CPU "sys/devices/system/cpu/"
#define SHIELDED "\"shields\": {\"host\": {\"enabled\": true}, \"irq\": {\"enabled\": true}}"

#define CLOCK "sys/devices/system/clocksource/clocksource0/"

static struct cw_scheduler_features scheduler;
static json_t *last_report;

/* CPUs 2 and 3 are one core, and tuned. */
static void write_tuned_machine(void)
{
	static const char *const files[][2] = {
		{ CPU "possible", "0-7\n" },
		{ CPU "nohz_full", "2-3\n" },
		{ CPU "cpu2/cpufreq/scaling_governor", "performance\n" },
		{ CPU "cpu3/cpufreq/scaling_governor", "performance\n" },
		{ CPU "cpu2/cpuidle/state0/latency", "0\n" },
		{ CPU "cpu2/cpuidle/state1/latency", "2\n" },
		{ CPU "cpu2/cpuidle/state2/latency", "170\n" },
		{ CPU "cpu2/cpuidle/state2/disable", "0\n" },
		{ CPU "cpu2/power/pm_qos_resume_latency_us", "20\n" },
		{ CPU "cpu2/topology/thread_siblings_list", "2-3\n" },
		{ CPU "cpu3/topology/thread_siblings_list", "2-3\n" },
		{ "proc/cmdline", "quiet\n" },
		{ CLOCK "current_clocksource", "tsc\n" },
		{ CLOCK "available_clocksource", "tsc hpet \n" },
		{ "proc/sys/kernel/watchdog", "1\n" },
		{ "proc/sys/kernel/watchdog_cpumask", "0-1,4-7\n" },
		{ "sys/kernel/mm/ksm/run", "0\n" },
		{ "sys/class/net/eth0/queues/rx-0/rps_cpus", "03\n" },
		{ "proc/sys/kernel/sched_rt_runtime_us", "-1\n" },
		{ "proc/sys/kernel/sched_rt_period_us", "1000000\n" },
		{ "proc/sys/kernel/numa_balancing", "0\n" },
		{ "proc/irq/24/smp_affinity_list", "0-7\n" },
		{ "proc/irq/24/effective_affinity_list", "1\n" },
		{ "sys/kernel/irq/24/actions", "eth0\n" },
		{ "proc/irq/5/smp_affinity_list", "0-7\n" },
		{ "sys/kernel/irq/5/actions", "" },
		{ "sys/devices/virtual/workqueue/cpumask", "00000000,000000f3\n" },
		{ "sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never\n" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(files); i++)
		scratch_write(files[i][0], files[i][1]);
}

/* Each check that is not "ok", as "name result: message; cure", on lines. */
static const char *audit(const char *status_text, bool *is_fit)
{
	static struct cw_error text;
	json_auto_t *status = json_loads(status_text, 0, NULL);
	CW_AUTO(cw_cures_clear) struct cw_cures needed = { 0 };
	json_t *report =
		cw_audit_run(&(struct cw_audit){ ".", { { 0xc } }, status, scheduler }, &needed);
	const json_t *each;
	size_t i;

	json_decref(CW_TAKE(last_report, report));
	*text.message = '\0';
	json_array_foreach(cw_json_at(report, "checks"), i, each)
		if (strcmp(cw_json_text(each, "result"), "ok") != 0)
			cw_error_format(&text, "%s%s %s: %s; %s\n", text.message,
					cw_json_text(each, "name"), cw_json_text(each, "result"),
					cw_json_text(each, "message"), cw_json_text(each, "cure"));
	*is_fit = json_is_true(cw_json_at(report, "fit"));
	return text.message;
}

static void test_each_setting_is_found_with_its_cure(CW_UNUSED void **state)
{
	static const struct {
		const char *file, *content, *finding, *cure;
	} cases[] = {
		{ "proc/sys/kernel/sched_rt_runtime_us", "950000\n",
		  "rt-throttling warning: a real-time thread that never sleeps can be stopped for "
		  "50 ms in every 1000",
		  "sched_rt_runtime_us=-1" },
		{ "proc/sys/kernel/sched_rt_runtime_us", "1000000\n", NULL, NULL },
		{ CPU "cpu2/cpufreq/scaling_governor", "schedutil\n",
		  "governor warning: CPUs 2 change their frequency, under schedutil",
		  "cpupower -c 2 " },
		{ CPU "cpu2/power/pm_qos_resume_latency_us", "0\n",
		  "idle-states warning: CPUs 2 take up to 170 µs", "cpu-c-states" },
		{ CPU "cpu2/power/pm_qos_resume_latency_us", "n/a\n", NULL, NULL },
		{ "proc/irq/24/effective_affinity_list", "3\n",
		  "interrupts warning: these CPUs get the interrupts 24 (eth0)",
		  "too, boot with isolcpus=managed_irq,2-3" },
		{ "proc/irq/24/effective_affinity_list", "\n", "24 (eth0)", "managed_irq" },
		{ "sys/devices/virtual/workqueue/cpumask", "f7\n",
		  "workqueues warning: unbound workqueues can run on CPUs 2;",
		  "give these CPUs to a workload" },
		{ CLOCK "current_clocksource", "hpet\n", "clocksource warning",
		  "boot with clocksource=tsc" },
		{ "proc/sys/kernel/watchdog_cpumask", "0-2\n", "watchdogs warning",
		  "set kernel.watchdog_cpumask=0-1\n" },
		{ "sys/kernel/mm/ksm/run", "1\n", "ksm warning", "write 0 to" },
		{ "sys/class/net/eth0/queues/rx-0/rps_cpus", "07\n", "steers packets to CPUs 2;",
		  "out of /sys/class/net/eth0/" },
		{ CPU "cpu3/topology/thread_siblings_list", "3,7\n", "smt warning: CPUs 3 share",
		  "idle-siblings" },
		{ "proc/sys/kernel/numa_balancing", "1\n", "numa-balancing warning",
		  "numa_balancing=0" },
		{ "sys/kernel/mm/transparent_hugepage/enabled", "[always] madvise never\n",
		  "huge-pages warning", "=madvise" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		const char *text;
		bool is_fit;

		write_tuned_machine();
		scratch_write(cases[i].file, cases[i].content);
		text = audit("{" SHIELDED "}", &is_fit);
		assert_int_equal(is_fit, !cases[i].finding);
		assert_mentions(text, cases[i].finding ?: "");
		assert_mentions(text, cases[i].cure ?: "");
		assert_ptr_equal(strchr(text, '\n'),
				 cases[i].finding ? text + strlen(text) - 1 : NULL);
	}
}

static void test_tick_and_rcu(CW_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "quiet\n", "on CPUs 2-3; boot with rcu_nocbs=2-3" },
		{ "ro rcu_nocbs=1,3 quiet\n", "on CPUs 2; boot" },
		{ "ro -- rcu_nocbs=2-3\n", "on CPUs 2-3; boot" },
		{ "rcu_nocbs=all\n", NULL },
		{ "rcu_nocbs=2-N\n", NULL },
		{ "rcu_nocbs=3-N,2\n", NULL },
		{ "rcu_nocbs=N,3\n", "on CPUs 2; boot with rcu_nocbs=2-3,7" },
		{ "rcu_nocbs=2-N:1/2\n", "on CPUs 3; boot" },
		{ "rcu_nocbs=all:2/2\n", NULL },
		{ "a=\"b rcu_nocbs=1\"\trcu-nocbs=\"2-3\"\n", NULL },
		{ "rcu_nocbs=2-3 rcu_nocbs=2\n", "on CPUs 3; boot" },
		{ "rcu_nocbs=2-8\n", "on CPUs 2-3; boot" },
		{ "rcu_nocbs=2-3:1/0\n", "on CPUs 2-3; boot" },
	};
	bool is_fit;

	write_tuned_machine();
	scratch_write(CPU "nohz_full", "(null)\n");
	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		const char *text;

		scratch_write("proc/cmdline", cases[i][0]);
		text = audit("{" SHIELDED "}", &is_fit);
		assert_mentions(
			text,
			"tick warning: the tick interrupts CPUs 2-3; boot with nohz_full=2-3");
		assert_int_equal(!strstr(text, "rcu warning"), !cases[i][1]);
		assert_mentions(text, cases[i][1] ?: "");
	}
	assert_int_equal(unlink(CPU "nohz_full"), 0);
	assert_mentions(audit("{" SHIELDED "}", &is_fit), "a kernel that has CONFIG_NO_HZ_FULL");
}

static void test_what_the_agent_does_counts(CW_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "", "is known to keep the host's processes and interrupts away; make sure that "
		      "the agent runs, with --shield host,irq\n" },
		{ "{\"shields\": {\"partition\": {\"enabled\": true}}}",
		  "no shield keeps interrupts away; give the agent --shield irq,partition\n" },
		{ "{\"shields\": {\"irq\": {\"enabled\": true}}}",
		  "processes away; give the agent --shield host,irq\n" },
		{ "{" SHIELDED ", \"containers\": [{\"exclusive\": true, \"cpus\": \"2\"}, "
		  "{\"exclusive\": true, \"cpus\": \"3\"}]}",
		  "CPUs 2-3 share a core" },
	};
	bool is_fit;

	write_tuned_machine();
	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++)
		assert_mentions(audit(cases[i][0], &is_fit), cases[i][1]);
	assert_string_equal(audit("{" SHIELDED ", \"containers\": [{\"exclusive\": true, \"cpus\": "
				  "\"2\", \"idle_cpus\": \"3\"}]}",
				  &is_fit),
			    "");
}

static void test_an_argument_keeps_what_the_kernel_was_booted_with(CW_UNUSED void **state)
{
	static const char *const cases[][3] = {
		{ "\n", "0-7\n", "isolcpus=managed_irq,2-3 irqaffinity=0-1,4-7" },
		{ "isolcpus=6\n", "0-7\n", "irqaffinity=0-1,4-5,7" },
		{ "isolcpus=2-3 irqaffinity=0\n", "0-7\n", "isolcpus=managed_irq,domain,2-3" },
		{ "isolcpus=nohz,0-1,4-7\n", "0-7\n",
		  "isolcpus=managed_irq,nohz,1-7 irqaffinity=0" },
		{ "isolcpus=nohz,managed_irq,3 irqaffinity=0\n", "0-7\n",
		  "isolcpus=nohz,managed_irq,2-3" },
		{ "isolcpus=managed_irq,2-N irqaffinity=0\n", "0-7\n", "" },
		{ "isolcpus=managed_irq,2-N\n", "3\n", NULL },
	};
	bool is_fit;

	write_tuned_machine();
	scratch_write("proc/irq/24/effective_affinity_list", "3\n");
	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		scratch_write("proc/cmdline", cases[i][0]);
		scratch_write("proc/irq/24/smp_affinity_list", cases[i][1]);
		(void)audit("{" SHIELDED "}", &is_fit);
		assert_int_equal(is_fit, !cases[i][2]);
		assert_string_equal(cw_json_text(last_report, "kernel_command_line"),
				    cases[i][2] ?: "");
	}
}

static void test_no_interrupt_is_sent_to_other_quiet_cpus(CW_UNUSED void **state)
{
	bool is_fit;

	write_tuned_machine();
	scratch_write(CPU "nohz_full", "2-4\n");
	scratch_write("proc/irq/24/effective_affinity_list", "3\n");
	(void)audit("{" SHIELDED ", \"exclusive\": \"7\"}", &is_fit);
	assert_mentions(cw_json_text(last_report, "kernel_command_line"), "irqaffinity=0-1,5-6");
}

static void test_the_fair_server_is_a_limit(CW_UNUSED void **state)
{
	const json_t *check;
	bool is_fit;

	write_tuned_machine();
	scratch_write("proc/sys/kernel/sched_rt_runtime_us", "950000\n");
	scratch_write("proc/sys/kernel/numa_balancing", "1\n");
	(void)audit("{" SHIELDED "}", &is_fit);
	assert_string_equal(cw_json_text(last_report, "sysctl"),
			    "kernel.sched_rt_runtime_us=-1\nkernel.numa_balancing=0\n");
	scheduler =
		(struct cw_scheduler_features){ .has_fair_server = true, .ignores_rt_limit = true };
	(void)audit("{" SHIELDED "}", &is_fit);
	scheduler = (struct cw_scheduler_features){ 0 };
	check = json_array_get(cw_json_at(last_report, "checks"), 2);
	assert_mentions(cw_json_text(check, "message"), "the fair server stops");
	assert_string_equal(cw_json_text(last_report, "sysctl"), "kernel.numa_balancing=0\n");
}

static void test_what_the_kernel_does_not_show_is_unknown(CW_UNUSED void **state)
{
	bool is_fit;
	const char *text;

	scratch_write(CPU "nohz_full", "2-3\n");
	text = audit("{" SHIELDED "}", &is_fit);
	assert_mentions(text, "governor unknown");
	assert_mentions(text, "idle-states unknown");
	assert_mentions(text, "interrupts unknown");
	assert_null(strstr(text, "warning"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_each_setting_is_found_with_its_cure),
		scratch_test(test_tick_and_rcu),
		scratch_test(test_what_the_agent_does_counts),
		scratch_test(test_an_argument_keeps_what_the_kernel_was_booted_with),
		scratch_test(test_no_interrupt_is_sent_to_other_quiet_cpus),
		scratch_test(test_the_fair_server_is_a_limit),
		scratch_test(test_what_the_kernel_does_not_show_is_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
