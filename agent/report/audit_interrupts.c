/* The audit's checks of device interrupts, and of the work that follows them. */
#include <glob.h>
#include <string.h>

#include "base/cpumask.h"
#include "base/file.h"
#include "base/json.h"
#include "report/audit_checks.h"

#define MAX_NAMED 4

/* What isolcpus= says. */
struct isolation {
	struct cw_argument flags; /* each with a comma after it */
	struct cw_cpuset cpus;
	bool has_managed_irq;
};

static void read_isolation(const struct cw_audit *audit, struct isolation *isolation)
{
	bool is_given = cw_audit_argument(audit, "isolcpus", &isolation->flags);
	char *list = isolation->flags.value;

	for (size_t length;
	     (length = strspn(list, "abcdefghijklmnopqrstuvwxyz_")) && list[length] == ',';)
		list += length + 1;
	isolation->cpus = cw_audit_boot_cpus(audit, list);
	*list = '\0';
	if (is_given && list == isolation->flags.value)
		(void)cw_text_copy(list, sizeof(isolation->flags.value), "domain,");
	isolation->has_managed_irq = cw_text_has_word(isolation->flags.value, "managed_irq");
}

static bool is_unmovable(const struct cw_audit *audit, const char *irq)
{
	const json_t *each;
	char name[64];
	size_t i;

	snprintf(name, sizeof(name), "interrupt %.20s (", irq);
	json_array_foreach(cw_json_at(audit->status, "shield_faults"), i, each)
		if (strcmp(cw_json_text(each, "fault"), "unmovable") == 0 &&
		    cw_text_after(cw_json_text(each, "name"), name))
			return true;
	return false;
}

enum landing {
	ELSEWHERE,
	OWN_QUEUE, /* it serves no other CPU, so it fires only for the owners' own I/O */
	INTRUDES,
};

/*
 * An interrupt with no handler never fires. Without an effective affinity, its whole mask counts.
 */
static enum landing find_landing(const struct cw_audit *audit, const struct isolation *isolation,
				 const char *irq, struct cw_line *actions)
{
	struct cw_cpuset mask, cpus, quiet = cw_cpuset_or(&audit->cpus, &isolation->cpus);
	const struct cw_site site = cw_site_of_status(audit->status);
	struct cw_line text;

	if (!cw_audit_read(audit, actions, "/sys/kernel/irq/%s/actions", irq) || !*actions->line)
		return ELSEWHERE;
	(void)cw_audit_read(audit, &text, "/proc/irq/%s/smp_affinity_list", irq);
	mask = cw_audit_cpus(text.line);
	(void)cw_audit_read(audit, &text, "/proc/irq/%s/effective_affinity_list", irq);
	cpus = *text.line ? cw_audit_cpus(text.line) : mask;
	if (!cw_cpuset_overlaps(&cpus, &audit->cpus))
		return ELSEWHERE;
	return cw_cpuset_is_subset(&mask, &quiet) &&
			       (is_unmovable(audit, irq) ||
				(isolation->has_managed_irq && site.shields[CW_SHIELD_IRQ]))
		       ? OWN_QUEUE
		       : INTRUDES;
}

static void cure_by_shield(const struct cw_audit *audit, const struct cw_cpuset *cpus,
			   struct cw_finding *finding)
{
	struct cw_cpuset owned = cw_audit_cpus(cw_json_text(audit->status, "exclusive"));

	CW_CURE(finding, SHIELD_IRQ, NULL);
	if (cw_site_of_status(audit->status).shields[CW_SHIELD_IRQ] &&
	    !cw_cpuset_overlaps(cpus, &owned))
		CW_CURE(finding, GIVE_OUT, NULL);
}

/* CPUs that should get no interrupts either, although they are not being audited. */
static struct cw_cpuset other_quiet_cpus(const struct cw_audit *audit)
{
	struct cw_cpuset owned = cw_audit_cpus(cw_json_text(audit->status, "exclusive"));
	struct cw_cpuset tickless = cw_audit_tickless_cpus(audit);

	return cw_cpuset_or(&owned, &tickless);
}

/* A suggested boot argument replaces the existing one, so it has to include the existing value. */
static void cure_interrupts(const struct cw_audit *audit, const struct isolation *isolation,
			    struct cw_finding *finding)
{
	struct cw_cpuset isolated = cw_audit_to_isolate(audit, &isolation->cpus), others;
	struct cw_cpuset quiet = other_quiet_cpus(audit);
	bool grows = !cw_cpuset_equal(&isolated, &isolation->cpus);
	json_auto_t *value =
		json_sprintf("%s%s%s", isolation->has_managed_irq ? "" : "managed_irq,",
			     isolation->flags.value, CW_CPULIST(&isolated));
	struct cw_argument affinity;

	cure_by_shield(audit, &audit->cpus, finding);
	if (json_is_true(cw_json_at(audit->status, "shields", "irq", "irqbalance")))
		CW_CURE(finding, IRQBALANCE, CW_CPULIST(&audit->cpus));
	/* All flags share one list, and `domain` would end load balancing on the new CPUs. */
	if (grows ? !cw_text_has_word(isolation->flags.value, "domain")
		  : !isolation->has_managed_irq)
		CW_CURE(finding, MANAGED_IRQ, json_string_value(value));
	others = cw_audit_boot_cpus(
		audit, cw_audit_argument(audit, "irqaffinity", &affinity) ? affinity.value : "all");
	if (!cw_cpuset_overlaps(&others, &audit->cpus))
		return;
	quiet = cw_cpuset_or(&quiet, &isolated);
	others = cw_cpuset_minus(&others, &quiet);
	if (!cw_cpuset_is_empty(&others))
		CW_CURE(finding, IRQ_AFFINITY, CW_CPULIST(&others));
}

void cw_audit_interrupts(const struct cw_audit *audit, struct cw_finding *finding)
{
	int count, found = 0, queues = 0;
	struct cw_error names = { "" };
	struct isolation isolation;
	struct dirent **entries;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/proc/irq", audit->root);
	count = scandir(path, &entries, NULL, versionsort);
	CW_FIND(finding, CW_UNKNOWN, "/proc/irq cannot be read");
	if (count < 0)
		return;
	read_isolation(audit, &isolation);
	for (int i = 0; i < count; i++) {
		struct cw_line actions;
		enum landing landing =
			find_landing(audit, &isolation, entries[i]->d_name, &actions);

		queues += landing == OWN_QUEUE;
		if (landing == INTRUDES && found++ < MAX_NAMED)
			cw_error_format(&names, "%s%s%s (%.40s)", names.message,
					found > 1 ? ", " : "", entries[i]->d_name, actions.line);
		free(entries[i]);
	}
	free(entries);
	CW_FIND(finding, CW_OK, "these CPUs get no interrupts from devices%s",
		queues ? ", except for their own I/O" : "");
	if (!found)
		return;
	CW_FIND(finding, CW_WARNING, "these CPUs get the interrupts %s%s", names.message,
		found > MAX_NAMED ? ", and more" : "");
	cure_interrupts(audit, &isolation, finding);
}

void cw_audit_workqueues(const struct cw_audit *audit, struct cw_finding *finding)
{
	struct cw_cpuset cpus;
	struct cw_line text;

	CW_FIND(finding, CW_UNKNOWN, "the workqueues' mask cannot be read");
	if (!cw_audit_read(audit, &text, "/sys/devices/virtual/workqueue/cpumask") ||
	    cw_cpumask_parse(text.line, &cpus) < 0)
		return;
	cpus = cw_cpuset_and(&cpus, &audit->cpus);
	CW_FIND(finding, CW_OK, "unbound workqueues run elsewhere");
	if (cw_cpuset_is_empty(&cpus))
		return;
	CW_FIND(finding, CW_WARNING, "unbound workqueues can run on CPUs %s", CW_CPULIST(&cpus));
	cure_by_shield(audit, &cpus, finding);
}

void cw_audit_packet_steering(const struct cw_audit *audit, struct cw_finding *finding)
{
	CW_AUTO(globfree) glob_t queues = { 0 };
	char pattern[PATH_MAX];

	snprintf(pattern, sizeof(pattern), "%s/sys/class/net/*/queues/rx-*/rps_cpus", audit->root);
	(void)glob(pattern, 0, NULL, &queues);
	CW_FIND(finding, CW_OK, "no network queue steers packets to these CPUs");
	for (size_t i = 0; i < queues.gl_pathc && finding->verdict == CW_OK; i++) {
		const char *path = queues.gl_pathv[i] + strlen(audit->root);
		struct cw_cpuset cpus;
		struct cw_line text;

		if (!cw_audit_read(audit, &text, "%s", path) ||
		    cw_cpumask_parse(text.line, &cpus) < 0 ||
		    !cw_cpuset_overlaps(&cpus, &audit->cpus))
			continue;
		cpus = cw_cpuset_and(&cpus, &audit->cpus);
		CW_FIND(finding, CW_WARNING, "%.200s steers packets to CPUs %s", path,
			CW_CPULIST(&cpus));
		if (cw_site_of_status(audit->status).shields[CW_SHIELD_IRQ])
			CW_CURE(finding, STEERING, path);
		else
			CW_CURE(finding, SHIELD_IRQ, NULL);
	}
}
