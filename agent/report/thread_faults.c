#include "report/thread_faults.h"

#include <string.h>

#include "base/process.h"

static struct cw_cpuset cpus_for(const struct cw_subject *subject,
				 const struct cw_thread_rule *rule)
{
	return rule->where == CW_WHERE_LIST    ? rule->cpus
	       : rule->where == CW_WHERE_MIXED ? subject->mixed
					       : subject->own;
}

static bool take_cpu(struct cw_thread_survey *survey, const struct cw_thread *thread,
		     const char *name)
{
	int cpu = cw_cpuset_next(&thread->affinity, -1), vcpu = cw_vcpu_of_thread(name);

	survey->singles++;
	if (cw_cpuset_count(&thread->affinity) != 1 || cw_cpuset_has(&survey->taken, cpu))
		return false;
	cw_cpuset_add(&survey->taken, cpu);
	if (vcpu >= 0 && vcpu < CW_MAX_CPUS)
		survey->cpu_of_vcpu[vcpu] = (uint16_t)(cpu + 1);
	return true;
}

/* Returns whether the thread is placed as its rule says. */
static bool check(struct cw_thread_survey *survey, const struct cw_thread *thread, const char *name,
		  const struct cw_thread_rule *rule, struct cw_error *why)
{
	const struct cw_cpuset cpus = cpus_for(survey->subject, rule);
	int priority = rule->priority ? cw_thread_get_priority(thread->tid) : 0;

	if (rule->where != CW_WHERE_OWN)
		survey->others = cw_cpuset_or(&survey->others, &thread->affinity);
	if (strcmp(thread->cgroup, survey->subject->cgroup) != 0 && !cw_cpuset_is_empty(&cpus) &&
	    !cw_cpuset_overlaps(thread->cpuset, &cpus))
		cw_error_format(why,
				"belongs on CPUs %.100s, but its cgroup %.100s allows only %.100s; "
				"undo what has set that, such as libvirt's vcpupin or emulatorpin",
				CW_CPULIST(&cpus), CW_PRINTABLE(basename(thread->cgroup)),
				CW_CPULIST(thread->cpuset));
	else if (rule->where == CW_WHERE_OWN && !take_cpu(survey, thread, name))
		cw_error_format(why, "has no CPU to itself");
	else if (!cw_cpuset_is_subset(&thread->affinity, &cpus))
		cw_error_format(why, "can run on CPUs %.100s, and belongs on '%.100s'",
				CW_CPULIST(&thread->affinity), CW_CPULIST(&cpus));
	else if (priority >= 0 && priority != rule->priority)
		cw_error_format(why,
				"does not have the priority %d; it can have that only on the "
				"workload's own CPUs, and in a cgroup that has real-time runtime",
				rule->priority);
	return !*why->message;
}

void cw_thread_survey_add(struct cw_thread_survey *survey, const struct cw_thread *thread)
{
	const struct cw_thread_rule *rule;
	char name[CW_THREAD_NAME_SIZE];
	struct cw_error why = { "" };

	if (!survey->rules.count || cw_thread_get_name(thread->tid, name, sizeof(name)) < 0)
		return;
	rule = cw_thread_rule_for(&survey->rules, name);
	if (rule && !check(survey, thread, name, rule, &why) && !*survey->fault.message)
		cw_error_format(&survey->fault, "thread %d (%s) %s", thread->tid,
				CW_PRINTABLE(name), why.message);
}

/* On a host without SMT no two vCPUs can share a core. */
static bool splits_core(const struct cw_thread_survey *survey, struct cw_error *message)
{
	const struct cw_cpu *cpus = survey->topology->cpus;
	int per_core = survey->subject->vcpus_per_core, on_first_core = 0;

	cw_cpuset_foreach(cpu, &survey->topology->online)
		on_first_core +=
			cpus[cpu].core == cpus[cw_cpuset_next(&survey->subject->own, -1)].core;
	for (int vcpu = 1; per_core > 1 && per_core <= on_first_core && vcpu < CW_MAX_CPUS;
	     vcpu++) {
		int cpu = survey->cpu_of_vcpu[vcpu] - 1, before = survey->cpu_of_vcpu[vcpu - 1] - 1;

		if (vcpu % per_core == 0 || cpu < 0 || before < 0 ||
		    cpus[cpu].core == cpus[before].core)
			continue;
		cw_error_format(message,
				"vCPUs %d and %d are one core to the guest, but CPUs %d and %d are "
				"two; give it whole cores",
				vcpu - 1, vcpu, before, cpu);
		return true;
	}
	return false;
}

bool cw_thread_survey_find_fault(const struct cw_thread_survey *survey, struct cw_error *message)
{
	const struct cw_cpuset *own = &survey->subject->own;
	int capacity = cw_thread_rules_capacity(&survey->rules, own);
	struct cw_cpuset shared = cw_cpuset_and(&survey->taken, &survey->others);

	if (survey->singles > capacity)
		cw_error_format(
			message,
			"%d of its threads need a CPU each, and only %d can have one%s; change its "
			"rules, or give it %d CPUs",
			survey->singles, capacity,
			capacity < cw_cpuset_count(own) ? ", since its other rules need CPUs too"
							: "",
			cw_cpuset_count(own) + survey->singles - capacity);
	else if (*survey->fault.message)
		*message = survey->fault;
	else if (!cw_cpuset_is_empty(&shared))
		cw_error_format(
			message,
			"CPUs %.200s are each for one thread, and its other threads can run there",
			CW_CPULIST(&shared));
	else
		return splits_core(survey, message);
	return true;
}
