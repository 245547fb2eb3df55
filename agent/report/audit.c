#include <string.h>

#include "base/json.h"
#include "model/identity.h"
#include "report/audit_checks.h"
#include "report/conditions.h"
#include "report/memory.h"
#include "report/problems.h"

/*
 * The CPUs of `cpu`'s owner, with those kept idle for it. If there is no owner, all audited CPUs.
 */
static struct cw_cpuset kept_with(const struct cw_audit *audit, int cpu)
{
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(audit->status, "containers"), i, each) {
		struct cw_cpuset own = cw_audit_cpus(cw_json_text(each, "cpus"));
		struct cw_cpuset idle = cw_audit_cpus(cw_json_text(each, "idle_cpus"));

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
		struct cw_line text;

		(void)cw_audit_read(audit, &text, CW_CPU_DIR "/cpu%d/topology/thread_siblings_list",
				    cpu);
		core = cw_audit_cpus(text.line);
		if (!cw_cpuset_is_subset(&core, &kept))
			cw_cpuset_add(&sharing, cpu);
	}
	CW_FIND(finding, CW_OK, "no core is shared with other work");
	if (cw_cpuset_is_empty(&sharing))
		return;
	CW_FIND(finding, CW_WARNING, "CPUs %s share a core with other work", CW_CPULIST(&sharing));
	CW_CURE(finding, WHOLE_CORES, NULL);
}

static void audit_numa_balancing(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_line text;

	(void)cw_audit_read(audit, &text, "/proc/sys/kernel/numa_balancing");
	CW_FIND(finding, CW_OK, "NUMA balancing is off");
	if (strtol(text.line, NULL, 10) == 0)
		return;
	CW_FIND(finding, CW_WARNING, "NUMA balancing unmaps pages to see who touches them");
	CW_CURE(finding, NUMA_BALANCING, NULL);
}

static void audit_huge_pages(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_line text;

	(void)cw_audit_read(audit, &text, "/sys/kernel/mm/transparent_hugepage/enabled");
	CW_FIND(finding, CW_OK, "only those that ask get huge pages");
	if (!strstr(text.line, "[always]"))
		return;
	CW_FIND(finding, CW_WARNING,
		"transparent huge pages are always on, so the kernel moves a workload's pages "
		"while it runs");
	CW_CURE(finding, HUGE_PAGES, NULL);
}

static void audit_ksm(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_line text;

	(void)cw_audit_read(audit, &text, "/sys/kernel/mm/ksm/run");
	CW_FIND(finding, CW_OK, "KSM merges no pages");
	if (strcmp(text.line, "1") != 0)
		return;
	CW_FIND(finding, CW_WARNING,
		"KSM write-protects and merges the pages of those who allow it, such as virtual "
		"machines");
	CW_CURE(finding, KSM, NULL);
}

static void audit_shields(const struct cw_audit *audit, struct cw_finding *finding)
{
	const struct cw_site site = cw_site_of_status(audit->status);
	bool keeps_host_off = !site.observes &&
			      (site.shields[CW_SHIELD_HOST] || site.shields[CW_SHIELD_PARTITION]);
	bool moves_interrupts = !site.observes && site.shields[CW_SHIELD_IRQ];

	CW_FIND(finding, CW_OK, "the agent keeps the host's processes and interrupts away");
	if (keeps_host_off && moves_interrupts)
		return;
	CW_FIND(finding, CW_WARNING, "%s %s%s%s away",
		audit->status ? "no shield keeps"
			      : "no agent answers, so no shield is known to keep",
		keeps_host_off ? "" : "the host's processes",
		keeps_host_off || moves_interrupts ? "" : " and ",
		moves_interrupts ? "" : "interrupts");
	if (!keeps_host_off)
		CW_CURE(finding, SHIELD_HOST, NULL);
	if (!moves_interrupts)
		CW_CURE(finding, SHIELD_IRQ, NULL);
}

static void audit_conditions(const struct cw_audit *audit, struct cw_finding *finding)
{
	json_auto_t *problems = cw_status_problems(audit->status);
	const json_t *each;
	size_t i;

	CW_FIND(finding, CW_OK, "each workload is confined to its CPUs, and can use them all");
	if (!audit->status)
		CW_FIND(finding, CW_UNKNOWN,
			"no agent answers, so the workloads' CPUs are not known");
	json_array_foreach(problems, i, each)
		if (finding->verdict == CW_OK && strcmp(cw_json_text(each, "type"), "Placed") == 0)
			CW_FIND(finding, CW_WARNING, "%s", cw_json_text(each, "text"));
}

/*
 * Names the first owner whose memory is on a remote node, or else says where each owner's memory
 * is.
 */
static void audit_memory(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_error all = { "" };
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(audit->status, "containers"), i, each) {
		const char *fault =
			cw_condition_fault(cw_json_at(each, "conditions"), "MemoryLocal");
		const struct cw_identity identity = cw_identity_from_json(each);
		struct cw_cpuset cpus = cw_audit_cpus(cw_json_text(each, "cpus"));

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
		CW_FIND(finding, CW_UNKNOWN,
			"no agent answers, so the workloads' memory is not known");
}

json_t *cw_audit_run(const struct cw_audit *audit, struct cw_cures *needed)
{
	static const struct {
		const char *name;
		cw_audit_check *run;
	} checks[] = {
		{ "tick", cw_audit_tick },
		{ "rcu", cw_audit_rcu },
		{ "rt-throttling", cw_audit_real_time },
		{ "governor", cw_audit_governor },
		{ "idle-states", cw_audit_idle_states },
		{ "clocksource", cw_audit_clocksource },
		{ "watchdogs", cw_audit_watchdogs },
		{ "interrupts", cw_audit_interrupts },
		{ "workqueues", cw_audit_workqueues },
		{ "packet-steering", cw_audit_packet_steering },
		{ "smt", audit_siblings },
		{ "numa-balancing", audit_numa_balancing },
		{ "huge-pages", audit_huge_pages },
		{ "ksm", audit_ksm },
		{ "shields", audit_shields },
		{ "placement", audit_conditions },
		{ "memory", audit_memory },
	};
	const struct cw_site site = cw_site_of_status(audit->status);
	struct cw_findings findings = { json_array(), .site = &site };

	for (size_t i = 0; i < CW_ARRAY_SIZE(checks); i++) {
		struct cw_finding finding = { 0 };

		checks[i].run(audit, &finding);
		cw_findings_add(&findings, checks[i].name, &finding);
		for (enum cw_cure cure = 0; cure < CW_CURE_COUNT; cure++)
			cw_cures_copy(needed, &finding.cures, cure);
		cw_cures_clear(&finding.cures);
	}
	return json_pack("{so sb so so so}", "cpus", cw_json_from_cpuset(&audit->cpus), "fit",
			 !findings.has[CW_WARNING], "checks", findings.list, "kernel_command_line",
			 cw_cures_kernel_command_line(needed), "sysctl",
			 cw_cures_sysctl_file(needed));
}
