/* The audit's checks of the tick, the scheduler, the clock and power. */
#include <string.h>
#include <sys/param.h>

#include "base/json.h"
#include "report/audit_checks.h"

#define CLOCK_DIR "/sys/devices/system/clocksource/clocksource0"
/* A state that takes no longer than this to leave is as good as polling. */
#define SHALLOW_US 10

static void audit_quotas(const struct cw_audit *audit, struct cw_finding *finding)
{
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(audit->status, "containers"), i, each) {
		struct cw_cpuset cpus = cw_audit_cpus(cw_json_text(each, "cpus"));
		char cgroup[PATH_MAX];

		cpus = cw_cpuset_and(&cpus, &audit->cpus);
		if (!json_is_true(cw_json_at(each, "exclusive")) || cw_cpuset_is_empty(&cpus) ||
		    cw_audit_find_limit(each, "cpu.max", cgroup) <= 0)
			continue;
		CW_FIND(finding, CW_WARNING, "a CPU quota keeps the tick running on CPUs %s",
			CW_CPULIST(&cpus));
		CW_CURE(finding, QUOTA, cgroup);
		return;
	}
}

void cw_audit_tick(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_cpuset tickless = cw_audit_tickless_cpus(audit);
	struct cw_cpuset ticking = cw_cpuset_minus(&audit->cpus, &tickless);
	struct cw_cpuset wanted = cw_audit_to_isolate(audit, &tickless);
	struct cw_line text;

	CW_FIND(finding, CW_OK, "the tick stops while one thread runs");
	if (audit->scheduler.ticks_for_quota)
		audit_quotas(audit, finding);
	if (cw_cpuset_is_empty(&ticking))
		return;
	CW_FIND(finding, CW_WARNING, "the tick interrupts CPUs %s", CW_CPULIST(&ticking));
	if (!cw_audit_read(audit, &text, CW_CPU_DIR "/nohz_full"))
		CW_CURE(finding, NOHZ_KERNEL, NULL);
	if (!cw_cpuset_equal(&wanted, &tickless))
		CW_CURE(finding, NOHZ_FULL, CW_CPULIST(&wanted));
}

/* The kernel shows the offloaded CPUs nowhere but on its command line. */
void cw_audit_rcu(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_cpuset tickless = cw_audit_tickless_cpus(audit), offloaded, left;
	struct cw_argument list;

	(void)cw_audit_argument(audit, "rcu_nocbs", &list);
	offloaded = cw_audit_boot_cpus(audit, list.value);
	left = cw_cpuset_minus(&audit->cpus, &offloaded);
	left = cw_cpuset_minus(&left, &tickless);
	CW_FIND(finding, CW_OK, "RCU callbacks are offloaded");
	if (cw_cpuset_is_empty(&left))
		return;
	CW_FIND(finding, CW_WARNING, "the command line leaves RCU callbacks on CPUs %s",
		CW_CPULIST(&left));
	offloaded = cw_cpuset_or(&offloaded, &audit->cpus);
	CW_CURE(finding, RCU_NOCBS, CW_CPULIST(&offloaded));
}

/*
 * The fair server is assumed to be on, unless debugfs, which few machines mount, shows it is off.
 */
static bool runs_fair_server(const struct cw_audit *audit)
{
	struct cw_line runtime;

	cw_cpuset_foreach(cpu, &audit->cpus) {
		(void)cw_audit_read(audit, &runtime,
				    "/sys/kernel/debug/sched/fair_server/cpu%d/runtime", cpu);
		if (strcmp(runtime.line, "0") != 0)
			return audit->scheduler.has_fair_server;
	}
	return false;
}

/*
 * The fair server is not reported as a fault, since it acts only when ordinary threads would
 * starve.
 */
void cw_audit_real_time(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_line runtime, period;
	long runtime_us, period_us;

	if (!cw_audit_read(audit, &runtime, "/proc/sys/kernel/sched_rt_runtime_us") ||
	    !cw_audit_read(audit, &period, "/proc/sys/kernel/sched_rt_period_us")) {
		CW_FIND(finding, CW_UNKNOWN, "the limit on real-time threads cannot be read");
		return;
	}
	runtime_us = strtol(runtime.line, NULL, 10);
	period_us = strtol(period.line, NULL, 10);
	if (runs_fair_server(audit))
		CW_FIND(finding, CW_OK,
			"the fair server stops a real-time thread, by default for 50 ms in every "
			"1000, "
			"but only while an ordinary thread waits on its CPU");
	else
		CW_FIND(finding, CW_OK, "real-time threads have no limit");
	if (audit->scheduler.ignores_rt_limit || runtime_us < 0 || runtime_us >= period_us)
		return;
	CW_FIND(finding, CW_WARNING,
		"a real-time thread that never sleeps can be stopped for %g ms in every %g",
		(double)(period_us - runtime_us) / 1000, (double)period_us / 1000);
	CW_CURE(finding, RT_LIMIT, NULL);
}

void cw_audit_governor(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_cpuset scaling = { 0 };
	struct cw_line text, governor;

	CW_FIND(finding, CW_UNKNOWN,
		"the kernel does not set these CPUs' frequency; look at the firmware or the "
		"hypervisor");
	cw_cpuset_foreach(cpu, &audit->cpus) {
		if (!cw_audit_read(audit, &text, CW_CPU_DIR "/cpu%d/cpufreq/scaling_governor", cpu))
			continue;
		CW_FIND(finding, CW_OK, "the governor is performance");
		if (strcmp(text.line, "performance") != 0) {
			cw_cpuset_add(&scaling, cpu);
			governor = text;
		}
	}
	if (cw_cpuset_is_empty(&scaling))
		return;
	CW_FIND(finding, CW_WARNING, "CPUs %s change their frequency, under %.32s",
		CW_CPULIST(&scaling), governor.line);
	CW_CURE(finding, GOVERNOR, CW_CPULIST(&scaling));
}

/* In µs, for the deepest state that it may enter; -1 if the kernel lists none. */
static long exit_latency(const struct cw_audit *audit, int cpu)
{
	long limit, deepest = -1;
	struct cw_line text;

	/* There 0 means no limit, and "n/a" that no latency is tolerated. */
	(void)cw_audit_read(audit, &text, CW_CPU_DIR "/cpu%d/power/pm_qos_resume_latency_us", cpu);
	limit = strcmp(text.line, "n/a") == 0 ? 0 : strtol(text.line, NULL, 10) ?: LONG_MAX;
	for (int state = 0;
	     cw_audit_read(audit, &text, CW_CPU_DIR "/cpu%d/cpuidle/state%d/latency", cpu, state);
	     state++) {
		long latency = strtol(text.line, NULL, 10);

		(void)cw_audit_read(audit, &text, CW_CPU_DIR "/cpu%d/cpuidle/state%d/disable", cpu,
				    state);
		deepest =
			MAX(deepest, latency > limit || strcmp(text.line, "1") == 0 ? 0 : latency);
	}
	return deepest;
}

void cw_audit_idle_states(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_cpuset deep = { 0 };
	long worst = -1;

	cw_cpuset_foreach(cpu, &audit->cpus) {
		long latency = exit_latency(audit, cpu);

		worst = MAX(worst, latency);
		if (latency > SHALLOW_US)
			cw_cpuset_add(&deep, cpu);
	}
	if (worst < 0) {
		CW_FIND(finding, CW_UNKNOWN,
			"the kernel lists no idle states; look at the firmware or the hypervisor");
	} else if (worst <= SHALLOW_US) {
		CW_FIND(finding, CW_OK, "an idle CPU wakes within %ld µs", worst);
	} else {
		CW_FIND(finding, CW_WARNING, "CPUs %s take up to %ld µs to wake", CW_CPULIST(&deep),
			worst);
		CW_CURE(finding, C_STATES, NULL);
	}
}

void cw_audit_clocksource(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_line current, available;

	CW_FIND(finding, CW_UNKNOWN, "the clocksource cannot be read");
	if (!cw_audit_read(audit, &current, CLOCK_DIR "/current_clocksource"))
		return;
	CW_FIND(finding, CW_OK, "the clocksource is %.32s", current.line);
	if (!cw_text_has_word("hpet acpi_pm pit jiffies refined-jiffies", current.line))
		return;
	(void)cw_audit_read(audit, &available, CLOCK_DIR "/available_clocksource");
	CW_FIND(finding, CW_WARNING, "the clocksource is %.32s, which takes a system call to read",
		current.line);
	if (cw_text_has_word(available.line, "tsc"))
		CW_CURE(finding, CLOCKSOURCE, NULL);
	else
		CW_FIND(finding, CW_WARNING, "%s; the kernel's log says why it has no TSC",
			finding->message.message);
}

void cw_audit_watchdogs(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_cpuset watched, ours;
	struct cw_line is_on, mask;

	(void)cw_audit_read(audit, &is_on, "/proc/sys/kernel/watchdog");
	(void)cw_audit_read(audit, &mask, "/proc/sys/kernel/watchdog_cpumask");
	watched = cw_audit_cpus(mask.line);
	ours = cw_cpuset_and(&watched, &audit->cpus);
	CW_FIND(finding, CW_OK, "no lockup watchdog runs on these CPUs");
	if (strtol(is_on.line, NULL, 10) == 0 || cw_cpuset_is_empty(&ours))
		return;
	CW_FIND(finding, CW_WARNING, "the lockup watchdogs interrupt CPUs %s", CW_CPULIST(&ours));
	watched = cw_cpuset_minus(&watched, &ours);
	CW_CURE(finding, WATCHDOG, CW_CPULIST(&watched));
}
