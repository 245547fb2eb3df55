#include "report/audit.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "base/cpumask.h"
#include "base/file.h"
#include "base/json.h"
#include "cgroup/cgroup.h"
#include "model/identity.h"
#include "report/conditions.h"
#include "report/finding.h"
#include "report/memory.h"
#include "report/problems.h"

#define CPU_DIR "/sys/devices/system/cpu"
/* A state that takes no longer than this to leave is as good as polling. */
#define SHALLOW_US 10
#define MAX_NAMED 4

struct text {
	char line[4096];
};

/* The first line of a file. Returns false, and an empty line, if it cannot be read. */
static CW_PRINTF(3, 4) bool read_line(const struct cw_audit *audit, struct text *text,
				      const char *format, ...)
{
	char path[PATH_MAX];
	int length = snprintf(path, sizeof(path), "%s", audit->root);
	va_list arguments;
	bool is_read;

	va_start(arguments, format);
	vsnprintf(path + length, sizeof(path) - (size_t)length, format, arguments);
	va_end(arguments);
	is_read = cw_cgroup_read_text_at(AT_FDCWD, path, text->line, sizeof(text->line)) >= 0;
	text->line[is_read ? strcspn(text->line, "\n") : 0] = '\0';
	return is_read;
}

static struct cw_cpuset cpus_in(const char *list)
{
	struct cw_cpuset cpus = { 0 };

	(void)cw_cpuset_parse_possible(list, &cpus);
	return cpus;
}

static struct cw_cpuset tickless_cpus(const struct cw_audit *audit)
{
	struct text text;

	(void)read_line(audit, &text, CPU_DIR "/nohz_full");
	return cpus_in(text.line);
}

static void audit_tick(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_cpuset tickless = tickless_cpus(audit);
	struct cw_cpuset ticking = cw_cpuset_minus(&audit->cpus, &tickless);
	struct text text;

	CW_FIND(finding, CW_OK, "the tick stops while one thread runs");
	if (cw_cpuset_is_empty(&ticking))
		return;
	CW_FIND(finding, CW_WARNING, "the tick interrupts CPUs %s", CW_CPULIST(&ticking));
	CW_CURE(finding, "boot %swith nohz_full=%s, and give --exclusive-cpus isolated",
		read_line(audit, &text, CPU_DIR "/nohz_full")
			? ""
			: "a kernel that has CONFIG_NO_HZ_FULL ",
		CW_CPULIST(&audit->cpus));
}

/* On the kernel's command line, "N" is the last CPU that is possible. */
static struct cw_cpuset cpus_in_parameter(const char *list, const char *possible)
{
	const char *last = possible + strlen(possible);
	struct text text = { "" };
	size_t used = 0;

	if (strcasecmp(list, "all") == 0)
		return cpus_in(possible);
	while (last > possible && isdigit((unsigned char)last[-1]))
		last--;
	for (; *list && used < sizeof(text.line); list++)
		used += (size_t)snprintf(text.line + used, sizeof(text.line) - used, "%s",
					 *list == 'N' ? last : (char[]){ *list, '\0' });
	return cpus_in(text.line);
}

/* The kernel shows these nowhere but on its command line. */
static struct cw_cpuset offloaded_cpus(const struct cw_audit *audit)
{
	struct text line, possible;
	struct cw_cpuset cpus = { 0 };

	(void)read_line(audit, &line, "/proc/cmdline");
	(void)read_line(audit, &possible, CPU_DIR "/possible");
	for (char *rest = line.line, *word;
	     (word = strsep(&rest, " ")) && strcmp(word, "--") != 0;) {
		const char *list = cw_text_after(word, "rcu_nocbs=");

		if (list)
			cpus = cpus_in_parameter(list, possible.line);
	}
	return cpus;
}

static void audit_rcu(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_cpuset tickless = tickless_cpus(audit), offloaded = offloaded_cpus(audit);
	struct cw_cpuset left = cw_cpuset_minus(&audit->cpus, &offloaded);

	left = cw_cpuset_minus(&left, &tickless);
	CW_FIND(finding, CW_OK, "RCU callbacks are offloaded");
	if (cw_cpuset_is_empty(&left))
		return;
	CW_FIND(finding, CW_WARNING, "the command line leaves RCU callbacks on CPUs %s",
		CW_CPULIST(&left));
	CW_CURE(finding, "boot with rcu_nocbs=%s, which nohz_full= implies",
		CW_CPULIST(&audit->cpus));
}

static void audit_real_time(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct text runtime, period;
	long runtime_us, period_us;

	if (!read_line(audit, &runtime, "/proc/sys/kernel/sched_rt_runtime_us") ||
	    !read_line(audit, &period, "/proc/sys/kernel/sched_rt_period_us")) {
		CW_FIND(finding, CW_UNKNOWN, "the limit on real-time threads cannot be read");
		return;
	}
	runtime_us = strtol(runtime.line, NULL, 10);
	period_us = strtol(period.line, NULL, 10);
	CW_FIND(finding, CW_OK, "real-time threads have no limit");
	if (runtime_us < 0 || runtime_us >= period_us)
		return;
	CW_FIND(finding, CW_WARNING,
		"a real-time thread that never sleeps can be stopped for %g ms in every %g",
		(double)(period_us - runtime_us) / 1000, (double)period_us / 1000);
	CW_CURE(finding,
		"run pollers under the normal policy, or set "
		"kernel.sched_rt_runtime_us=-1, with which they can starve the kernel's threads");
}

static void audit_governor(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_cpuset scaling = { 0 };
	struct text text, governor;

	CW_FIND(finding, CW_UNKNOWN,
		"the kernel does not set these CPUs' frequency; look at the firmware or the "
		"hypervisor");
	cw_cpuset_foreach(cpu, &audit->cpus) {
		if (!read_line(audit, &text, CPU_DIR "/cpu%d/cpufreq/scaling_governor", cpu))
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
	CW_CURE(finding, "run: cpupower -c %s frequency-set -g performance", CW_CPULIST(&scaling));
}

/* In µs, for the deepest state that it may enter; -1 if the kernel lists none. */
static long exit_latency(const struct cw_audit *audit, int cpu)
{
	long limit, deepest = -1;
	struct text text;

	/* There 0 means no limit, and "n/a" that no latency is tolerated. */
	(void)read_line(audit, &text, CPU_DIR "/cpu%d/power/pm_qos_resume_latency_us", cpu);
	limit = strcmp(text.line, "n/a") == 0 ? 0 : strtol(text.line, NULL, 10) ?: LONG_MAX;
	for (int state = 0;
	     read_line(audit, &text, CPU_DIR "/cpu%d/cpuidle/state%d/latency", cpu, state);
	     state++) {
		long latency = strtol(text.line, NULL, 10);

		(void)read_line(audit, &text, CPU_DIR "/cpu%d/cpuidle/state%d/disable", cpu, state);
		deepest =
			MAX(deepest, latency > limit || strcmp(text.line, "1") == 0 ? 0 : latency);
	}
	return deepest;
}

static void audit_idle_states(const struct cw_audit *audit, struct cw_finding *finding)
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
		CW_CURE(finding, "give their owners the option cpu-c-states");
	}
}

/* One with no handler does not fire. Unless the kernel names its CPU, its whole mask counts. */
static bool lands_on(const struct cw_audit *audit, const char *irq, struct text *actions)
{
	struct cw_cpuset cpus;
	struct text text;

	if (!read_line(audit, actions, "/sys/kernel/irq/%s/actions", irq) || !*actions->line)
		return false;
	if (!read_line(audit, &text, "/proc/irq/%s/effective_affinity_list", irq) || !*text.line)
		(void)read_line(audit, &text, "/proc/irq/%s/smp_affinity_list", irq);
	cpus = cpus_in(text.line);
	return cw_cpuset_overlaps(&cpus, &audit->cpus);
}

static bool has_shield(const struct cw_audit *audit, const char *name)
{
	return json_is_true(cw_json_at(audit->status, "shields", name, "enabled"));
}

static void audit_interrupts(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_error names = { "" };
	struct dirent **entries;
	char path[PATH_MAX];
	int count, found = 0;

	snprintf(path, sizeof(path), "%s/proc/irq", audit->root);
	count = scandir(path, &entries, NULL, versionsort);
	CW_FIND(finding, CW_UNKNOWN, "/proc/irq cannot be read");
	if (count < 0)
		return;
	for (int i = 0; i < count; i++) {
		struct text actions;

		if (lands_on(audit, entries[i]->d_name, &actions) && found++ < MAX_NAMED)
			cw_error_format(&names, "%s%s%s (%.40s)", names.message,
					found > 1 ? ", " : "", entries[i]->d_name, actions.line);
		free(entries[i]);
	}
	free(entries);
	CW_FIND(finding, CW_OK, "no device interrupts these CPUs");
	if (!found)
		return;
	CW_FIND(finding, CW_WARNING, "device interrupts on these CPUs: %d, %s%s", found,
		found > MAX_NAMED ? "among them " : "namely ", names.message);
	CW_CURE(finding, "%sfor those that the kernel manages, boot with isolcpus=managed_irq,%s",
		has_shield(audit, "irq") ? "" : "give the agent --shield irq; ",
		CW_CPULIST(&audit->cpus));
}

static void audit_workqueues(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_cpuset cpus;
	struct text text;

	CW_FIND(finding, CW_UNKNOWN, "the workqueues' mask cannot be read");
	if (!read_line(audit, &text, "/sys/devices/virtual/workqueue/cpumask") ||
	    cw_cpumask_parse(text.line, &cpus) < 0)
		return;
	cpus = cw_cpuset_and(&cpus, &audit->cpus);
	CW_FIND(finding, CW_OK, "unbound workqueues run elsewhere");
	if (cw_cpuset_is_empty(&cpus))
		return;
	CW_FIND(finding, CW_WARNING, "unbound workqueues can run on CPUs %s", CW_CPULIST(&cpus));
	CW_CURE(finding,
		"give the agent --shield irq, which moves them off CPUs that have an owner");
}

/* The CPU's owner's own and those kept idle for it; with no owner, all that are being audited. */
static struct cw_cpuset kept_with(const struct cw_audit *audit, int cpu)
{
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(audit->status, "containers"), i, each) {
		struct cw_cpuset own = cpus_in(cw_json_text(each, "cpus"));
		struct cw_cpuset idle = cpus_in(cw_json_text(each, "idle_cpus"));

		own = cw_cpuset_or(&own, &idle);
		if (json_is_true(cw_json_at(each, "exclusive")) && cw_cpuset_has(&own, cpu))
			return own;
	}
	return audit->cpus;
}

static void audit_siblings(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_cpuset sharing = { 0 };

	cw_cpuset_foreach(cpu, &audit->cpus) {
		struct cw_cpuset core, kept = kept_with(audit, cpu);
		struct text text;

		(void)read_line(audit, &text, CPU_DIR "/cpu%d/topology/thread_siblings_list", cpu);
		core = cpus_in(text.line);
		if (!cw_cpuset_is_subset(&core, &kept))
			cw_cpuset_add(&sharing, cpu);
	}
	CW_FIND(finding, CW_OK, "no core is shared with other work");
	if (cw_cpuset_is_empty(&sharing))
		return;
	CW_FIND(finding, CW_WARNING, "CPUs %s share a core with other work", CW_CPULIST(&sharing));
	CW_CURE(finding, "ask for whole cores, which the policy option full-pcpus-only "
			 "requires, or give the option idle-siblings");
}

static void audit_numa_balancing(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct text text;

	(void)read_line(audit, &text, "/proc/sys/kernel/numa_balancing");
	CW_FIND(finding, CW_OK, "NUMA balancing is off");
	if (strtol(text.line, NULL, 10) == 0)
		return;
	CW_FIND(finding, CW_WARNING, "NUMA balancing unmaps pages to see who touches them");
	CW_CURE(finding, "set kernel.numa_balancing=0");
}

static void audit_huge_pages(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct text text;

	(void)read_line(audit, &text, "/sys/kernel/mm/transparent_hugepage/enabled");
	CW_FIND(finding, CW_OK, "only those that ask get huge pages");
	if (!strstr(text.line, "[always]"))
		return;
	CW_FIND(finding, CW_WARNING,
		"transparent huge pages are always on, so the kernel moves a workload's pages "
		"while it runs");
	CW_CURE(finding, "boot with transparent_hugepage=madvise, and reserve huge "
			 "pages for those that need them");
}

static void audit_shields(const struct cw_audit *audit, struct cw_finding *finding)
{
	bool keeps_host_off = has_shield(audit, "host") || has_shield(audit, "partition");
	bool moves_interrupts = has_shield(audit, "irq");

	CW_FIND(finding, CW_OK, "the agent keeps the host's processes and interrupts away");
	if (keeps_host_off && moves_interrupts)
		return;
	CW_FIND(finding, CW_WARNING, "%s keeps %s%s%s away",
		audit->status ? "no shield" : "no agent",
		keeps_host_off ? "" : "the host's processes",
		keeps_host_off || moves_interrupts ? "" : " and ",
		moves_interrupts ? "" : "interrupts");
	CW_CURE(finding, "give the agent --shield %s%s%s", keeps_host_off ? "" : "partition",
		keeps_host_off || moves_interrupts ? "" : ",", moves_interrupts ? "" : "irq");
}

static void audit_conditions(const struct cw_audit *audit, struct cw_finding *finding)
{
	json_auto_t *problems = cw_status_problems(audit->status);
	const json_t *each;
	size_t i;

	CW_FIND(finding, CW_OK, "each workload is confined to its CPUs, and can use them all");
	if (!audit->status)
		CW_FIND(finding, CW_UNKNOWN, "no agent says where the workloads run");
	json_array_foreach(problems, i, each)
		if (finding->verdict == CW_OK && strcmp(cw_json_text(each, "type"), "Placed") == 0)
			CW_FIND(finding, CW_WARNING, "%s", cw_json_text(each, "text"));
}

/* It names the first owner whose memory is far, or else says where each one's is. */
static void audit_memory(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_error all = { "" };
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(audit->status, "containers"), i, each) {
		const char *fault =
			cw_condition_fault(cw_json_at(each, "conditions"), "MemoryLocal");
		const struct cw_identity identity = cw_identity_from_json(each);
		struct cw_cpuset cpus = cpus_in(cw_json_text(each, "cpus"));

		if (!json_array_size(cw_json_at(each, "memory")) ||
		    !cw_cpuset_overlaps(&cpus, &audit->cpus))
			continue;
		if (fault) {
			CW_FIND(finding, CW_WARNING, "%s is far from its memory: %s",
				CW_SHORT_NAME(&identity), fault);
			return;
		}
		cw_error_format(&all, "%s%s%s has %s", all.message, *all.message ? "; " : "",
				CW_SHORT_NAME(&identity),
				cw_memory_describe(cw_json_at(each, "memory")).message);
	}
	if (audit->status)
		CW_FIND(finding, CW_OK, "%s",
			*all.message ? all.message
				     : "no workload on these CPUs has memory elsewhere");
	else
		CW_FIND(finding, CW_UNKNOWN, "no agent says where the workloads' memory is");
}

json_t *cw_audit_run(const struct cw_audit *audit)
{
	static const struct {
		const char *name;
		void (*run)(const struct cw_audit *audit, struct cw_finding *finding);
	} checks[] = {
		{ "tick", audit_tick },
		{ "rcu", audit_rcu },
		{ "rt-throttling", audit_real_time },
		{ "governor", audit_governor },
		{ "idle-states", audit_idle_states },
		{ "interrupts", audit_interrupts },
		{ "workqueues", audit_workqueues },
		{ "smt", audit_siblings },
		{ "numa-balancing", audit_numa_balancing },
		{ "huge-pages", audit_huge_pages },
		{ "shields", audit_shields },
		{ "placement", audit_conditions },
		{ "memory", audit_memory },
	};
	struct cw_findings findings = { json_array(), .lists_cures = true };

	for (size_t i = 0; i < CW_ARRAY_SIZE(checks); i++) {
		struct cw_finding finding = { 0 };

		checks[i].run(audit, &finding);
		cw_findings_add(&findings, checks[i].name, &finding);
	}
	return json_pack("{so sb so}", "cpus", cw_json_from_cpuset(&audit->cpus), "fit",
			 !findings.has[CW_WARNING], "checks", findings.list);
}
