#include "source/pin/advice.h"

#include "base/json.h"
#include "base/process.h"
#include "cgroup/cgroup.h"
#include "kernel/threads.h"
#include "model/thread_rule.h"
#include "policy/locality.h"

static bool is_far_from_devices(const struct cw_pins *pins, const struct cw_pin_terms *terms,
				const struct cw_cpuset *before, struct cw_error *text)
{
	const struct cw_demand *demand = &terms->spec.demand;
	const char *cause = cw_locality_cause(&demand->cpuset);

	if (!cause && cw_cpuset_overlaps(before, &terms->cpus))
		cause = "but it had them already; unpin it first to move it";
	return cw_locality_is_poor(pins->config.topology, &terms->cpus, cause, demand->device_nodes,
				   demand->device_count, text);
}

static bool has_low_quota(const struct cw_pins *pins, const struct cw_pin_terms *terms,
			  const struct cw_pin_findings *found, struct cw_error *text)
{
	int count = cw_cpuset_count(&terms->cpus);
	int64_t milli = found ? (int64_t)found->own_cpus.quota_milli : 0;

	if (cw_cgroup_quota_is_below(pins->config.hierarchy, terms->cgroup, count, text))
		return true;
	cw_error_format(text,
			"it has CPUQuota=%lld%%, a quota that is less than its CPUs, and the pin "
			"leaves that as it is",
			(long long)milli / 10);
	return milli > 0 && milli < count * INT64_C(1000);
}

static bool shares_cores(const struct cw_topology *topology, const struct cw_cpuset *cpus,
			 struct cw_error *text)
{
	struct cw_cpuset cores = { 0 };
	int count;

	cw_cpuset_foreach(cpu, cpus)
		cw_cpuset_add(&cores, topology->cpus[cpu].core);
	count = cw_cpuset_count(&cores);
	if (count == 1)
		cw_error_format(text, "CPUs %.200s are the threads of one core", CW_CPULIST(cpus));
	else
		cw_error_format(text, "CPUs %.200s are the threads of %d cores", CW_CPULIST(cpus),
				count);
	cw_error_format(text, "%s; --idle-siblings gives each CPU a core to itself", text->message);
	return count < cw_cpuset_count(cpus);
}

static bool has_own_cpus(const struct cw_pin_terms *terms, struct cw_error *text)
{
	cw_error_format(text, "it has a vcpupin for each vCPU, so it gets exactly CPUs %.200s",
			CW_CPULIST(&terms->vm.vcpu_pins));
	return cw_vm_is_pinned(&terms->vm);
}

static bool lacks_cpus_for_vcpus(const struct cw_pin_terms *terms, struct cw_error *text)
{
	cw_error_format(text, "it has %d vCPUs, so some of them get no CPU to themselves",
			terms->vm.vcpus);
	return terms->vm.vcpus > cw_cpuset_count(&terms->cpus);
}

struct matches {
	struct cw_thread_rules rules;
	bool is_used[CW_MAX_THREAD_RULES + 2];
	int threads, singles;
};

static int match_thread(const struct cw_thread *thread, void *context)
{
	struct matches *matches = context;
	const struct cw_thread_rule *first;
	char name[CW_THREAD_NAME_SIZE];

	if (cw_thread_get_name(thread->tid, name, sizeof(name)) < 0)
		return 0;
	first = cw_thread_rule_for(&matches->rules, name);
	matches->threads++;
	matches->singles += first && first->where == CW_WHERE_OWN;
	cw_thread_rules_foreach(rule, &matches->rules)
		matches->is_used[rule - matches->rules.each] |= cw_thread_rule_matches(rule, name);
	return 0;
}

/* Tries the rules on the threads that the workload has now. */
static bool has_poor_rules(const struct cw_pins *pins, const struct cw_pin_terms *terms,
			   struct cw_error *text)
{
	struct matches matches = { 0 };
	const struct cw_thread_visitor visitor = { .found = match_thread, .context = &matches };
	int capacity;

	cw_thread_rules_parse(terms->spec.demand.tuning.threads, &matches.rules);
	if (!matches.rules.count || !*terms->cgroup ||
	    cw_threads_walk(pins->config.hierarchy, terms->cgroup, &visitor) < 0 ||
	    !matches.threads)
		return false;
	capacity = cw_thread_rules_capacity(&matches.rules, &terms->cpus);
	if (matches.singles > capacity && !terms->vm.vcpus) {
		cw_error_format(
			text,
			"its rules give %d threads a CPU each, and only %d can have one; the "
			"others will crowd together, so change the rules or ask for more CPUs",
			matches.singles, capacity);
		return true;
	}
	cw_thread_rules_foreach(rule, &matches.rules)
		if (!matches.is_used[rule - matches.rules.each]) {
			cw_error_format(text, "none of its threads has the name '%s' now",
					CW_PRINTABLE(rule->pattern));
			return true;
		}
	return false;
}

static void add(json_t *warnings, const struct cw_pin_terms *terms, const struct cw_error *text)
{
	struct cw_error line;

	cw_error_format(&line, "%s: %s", terms->spec.workload.text, text->message);
	(void)json_array_append_new(warnings, cw_json_from_text(line.message));
}

void cw_pin_advise(const struct cw_pins *pins, const struct cw_pin_terms *terms,
		   const struct cw_cpuset *before, const struct cw_pin_findings *found,
		   json_t *warnings)
{
	struct cw_error text;

	if (found && *found->why_elsewhere.message)
		add(warnings, terms, &found->why_elsewhere);
	if (is_far_from_devices(pins, terms, before, &text))
		add(warnings, terms, &text);
	if (has_low_quota(pins, terms, found, &text))
		add(warnings, terms, &text);
	if (has_poor_rules(pins, terms, &text))
		add(warnings, terms, &text);
	if (has_own_cpus(terms, &text) || lacks_cpus_for_vcpus(terms, &text))
		add(warnings, terms, &text);
	if (terms->vm.vcpus_per_core < 2 && !cw_vm_is_pinned(&terms->vm) &&
	    shares_cores(pins->config.topology, &terms->cpus, &text))
		add(warnings, terms, &text);
}
