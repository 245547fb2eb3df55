#include "report/diagnosis.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "model/loss.h"
#include "report/conditions.h"

/* Less delay than this, in seconds, explains no stall that a person would ask about. */
#define LITTLE 0.001
#define NO_CURE "No further cure is known."

struct diagnosis {
	const json_t *answer;
	const json_t *status;
	const json_t *container; /* its entry in the status, or NULL */
	struct cw_site site;
	struct cw_cures needed; /* by the machine, as the audit has found */
};

/* For each loss of an owner, the audit's cures that bear on it. */
static const struct {
	enum cw_loss loss;
	enum cw_cure cure;
} remedies[] = {
	{ CW_LOSS_HOST, CW_CURE_SHIELD_HOST },      { CW_LOSS_REAL_TIME_LIMIT, CW_CURE_RT_LIMIT },
	{ CW_LOSS_DEVICES, CW_CURE_SHIELD_IRQ },    { CW_LOSS_DEVICES, CW_CURE_IRQBALANCE },
	{ CW_LOSS_DEVICES, CW_CURE_MANAGED_IRQ },   { CW_LOSS_TICK, CW_CURE_QUOTA },
	{ CW_LOSS_TICK, CW_CURE_NOHZ_KERNEL },      { CW_LOSS_TICK, CW_CURE_NOHZ_FULL },
	{ CW_LOSS_FAULTS, CW_CURE_NUMA_BALANCING }, { CW_LOSS_COMPACTION, CW_CURE_HUGE_PAGES },
};

/* The same for what the worst source of a loss was doing. */
static const struct {
	const char *function;
	enum cw_cure cure;
} function_remedies[] = {
	{ "RCU_SOFTIRQ", CW_CURE_RCU_NOCBS },     { "SCHED_SOFTIRQ", CW_CURE_NOHZ_FULL },
	{ "NET_RX_SOFTIRQ", CW_CURE_SHIELD_IRQ }, { "NET_RX_SOFTIRQ", CW_CURE_STEERING },
	{ "BLOCK_SOFTIRQ", CW_CURE_SHIELD_IRQ },  { "watchdog_timer_fn", CW_CURE_WATCHDOG },
	{ "vmstat_update", CW_CURE_NOHZ_FULL },
};

static bool is_meant(const json_t *answer, const char *full_name)
{
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(answer, "containers"), i, each)
		if (strcmp(json_string_value(each), full_name) == 0)
			return true;
	return false;
}

struct cw_cpuset cw_diagnosis_cpus(const json_t *answer)
{
	struct cw_cpuset all = { 0 }, cpus;
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(answer, "owners"), i, each)
		if (is_meant(answer, cw_json_text(each, "name")) &&
		    cw_json_to_cpuset(cw_json_at(each, "cpus"), &cpus) == 0)
			all = cw_cpuset_or(&all, &cpus);
	return all;
}

static const char *author_of(const json_t *source)
{
	return json_string_value(cw_json_at(source, "workload")) ?: json_string_value(cw_json_at(source, "command")) ?: "it";
}

static bool is_function(const json_t *source, const char *name)
{
	return strcmp(cw_json_text(source, "function"), name) == 0;
}

static bool has_reason(const json_t *source, enum cw_reason reason)
{
	return cw_reason_named(cw_json_text(source, "reason")) == reason;
}

static double lost_to(const struct diagnosis *diagnosis, const char *cause)
{
	return json_number_value(cw_json_at(diagnosis->answer, "seconds", cause));
}

static void cure_quota(const struct diagnosis *diagnosis, enum cw_cure cure, struct cw_cures *cures)
{
	char cgroup[PATH_MAX];
	int r = cw_audit_find_limit(diagnosis->container, "cpu.max", cgroup);

	if (r == 0)
		cw_cures_add(cures, CW_CURE_APPLIED, "it has no CPU quota now");
	else
		cw_cures_add(cures, cure, r > 0 ? cgroup : "its cgroup or one above it");
}

/* Rules for threads help only where there are CPUs to give, and no rules yet. */
static void cure_crowding(const struct diagnosis *diagnosis, struct cw_cures *cures)
{
	struct cw_cpuset cpus = cw_diagnosis_cpus(diagnosis->answer);
	bool has_rules = *cw_json_text(cw_json_at(diagnosis->container, "tuning"), "thread");

	cw_cures_add(cures,
		     cw_cpuset_count(&cpus) > 1 && !has_rules ? CW_CURE_THREADS
							      : CW_CURE_FEWER_THREADS,
		     NULL);
}

/* Returns false if the source's `reason` has no cure of its own. */
static bool cure_reason(const struct diagnosis *diagnosis, const json_t *source,
			struct cw_cures *cures)
{
	switch (cw_reason_named(cw_json_text(source, "reason"))) {
	case CW_REASON_FAIR_SERVER:
		if (*cw_json_text(source, "workload"))
			cw_cures_add(cures, CW_CURE_FAIR_SERVER, cw_json_text(source, "command"));
		else
			cw_cures_add(cures, CW_CURE_NORMAL_POLICY, NULL);
		return true;
	case CW_REASON_QUOTA:
		cure_quota(diagnosis, CW_CURE_QUOTA, cures);
		return true;
	case CW_REASON_THREADS:
		if (lost_to(diagnosis, "own_threads") >= lost_to(diagnosis, "host"))
			cure_crowding(diagnosis, cures);
		else
			cw_cures_copy(cures, &diagnosis->needed, CW_CURE_SHIELD_HOST);
		return true;
	case CW_REASON_POSIX_TIMER:
		cw_cures_add(cures, CW_CURE_CPU_TIMER, NULL);
		return true;
	case CW_REASON_PERF_EVENTS:
		cw_cures_add(cures, CW_CURE_PROFILER, NULL);
		return true;
	default:
		return false;
	}
}

/* An IPI or work item that only wakes one of the workload's threads does no harm. */
static bool is_wake_up(const char *function)
{
	return strstr(function, "ttwu") || strstr(function, "wake") ||
	       strstr(function, "resched") || strstr(function, "preempt");
}

/* It makes no sense to advise stopping the workload itself, PID 1 or the agent. */
static bool can_be_stopped(const struct diagnosis *diagnosis, const json_t *source)
{
	const char *workload = cw_json_text(source, "workload");

	return *workload && !is_meant(diagnosis->answer, workload) &&
	       strcmp(workload, "init.scope") != 0 &&
	       strcmp(cw_json_text(source, "command"), "cpuwarden") != 0;
}

/* No shield stops an IPI or a per-CPU work item, so the cure is up to its sender. */
static void cure_errand(const struct diagnosis *diagnosis, const json_t *source,
			struct cw_cures *cures)
{
	const char *workload = cw_json_text(source, "workload");

	if (is_wake_up(cw_json_text(source, "function")))
		return;
	if (is_function(source, "flush_tlb_func") && *workload)
		cw_cures_add(cures, CW_CURE_UNMAPPING, cw_json_text(source, "command"));
	else if (strcmp(cw_json_text(source, "command"), "ksmd") == 0)
		cw_cures_copy(cures, &diagnosis->needed, CW_CURE_KSM);
	else if (can_be_stopped(diagnosis, source))
		cw_cures_add(cures, CW_CURE_AUTHOR, workload);
}

static bool is_unmovable(const struct diagnosis *diagnosis, const char *device)
{
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(diagnosis->status, "shield_faults"), i, each)
		if (*device && strcmp(cw_json_text(each, "fault"), "unmovable") == 0 &&
		    strstr(cw_json_text(each, "name"), device))
			return true;
	return false;
}

static void cure_host(const struct diagnosis *diagnosis, const json_t *source,
		      struct cw_cures *cures)
{
	const json_t *conditions = cw_json_at(diagnosis->container, "conditions");

	if (cures->values[CW_CURE_SHIELD_HOST]) {
		if (can_be_stopped(diagnosis, source))
			cw_cures_add(cures, CW_CURE_UNPIN, author_of(source));
	} else if (conditions && !cw_condition_fault(conditions, "Alone")) {
		cw_cures_add(cures, CW_CURE_APPLIED, "a shield now keeps them off its CPUs");
	} else if (source) {
		cw_cures_add(cures, CW_CURE_DRIFT, author_of(source));
	}
}

static void cure_kernel(const struct diagnosis *diagnosis, const json_t *source,
			struct cw_cures *cures)
{
	if (has_reason(source, CW_REASON_PER_CPU)) {
		cure_errand(diagnosis, source, cures);
		return;
	}
	cw_cures_copy(cures, &diagnosis->needed, CW_CURE_SHIELD_HOST);
	cw_cures_copy(cures, &diagnosis->needed, CW_CURE_SHIELD_IRQ);
}

static void cure_container(CW_UNUSED const struct diagnosis *diagnosis, const json_t *source,
			   struct cw_cures *cures)
{
	cw_cures_add(cures, CW_CURE_SHIELD_PARTITION, NULL);
	cw_cures_add(cures, CW_CURE_DRIFT, source ? author_of(source) : "them");
}

static void cure_device(const struct diagnosis *diagnosis, const json_t *source,
			struct cw_cures *cures)
{
	if (is_unmovable(diagnosis, cw_json_text(source, "command")))
		cw_cures_add(cures, CW_CURE_OWN_IO, author_of(source));
}

static void cure_softirq(const struct diagnosis *diagnosis, const json_t *source,
			 struct cw_cures *cures)
{
	/* No setting of the machine moves the work that the workload raises on its own CPU. */
	if (is_meant(diagnosis->answer, cw_json_text(source, "workload"))) {
		cw_cures_clear(cures);
		cw_cures_add(cures, CW_CURE_OWN_WORK, NULL);
	} else if (source && !*cw_json_text(source, "command")) {
		/* A softirq that has no author was raised by the tick. */
		cw_cures_copy(cures, &diagnosis->needed, CW_CURE_NOHZ_FULL);
	}
}

/* For each loss of an owner, the function that adds the cures for its worst source. */
static void (*const source_remedies[CW_LOSS_COUNT])(const struct diagnosis *, const json_t *,
						    struct cw_cures *) = {
	[CW_LOSS_CONTAINER] = cure_container, [CW_LOSS_HOST] = cure_host,
	[CW_LOSS_KERNEL] = cure_kernel,       [CW_LOSS_DEVICES] = cure_device,
	[CW_LOSS_SOFTIRQS] = cure_softirq,    [CW_LOSS_IPIS] = cure_errand,
};

static void cure_owner(const struct diagnosis *diagnosis, enum cw_loss loss, const json_t *source,
		       struct cw_cures *cures)
{
	/* On arm64 the tick and IPIs come as devices. */
	if (cw_text_after(cw_json_text(source, "function"), "arch_timer_handler"))
		loss = CW_LOSS_TICK;
	if (is_function(source, "ipi_handler") || cure_reason(diagnosis, source, cures))
		return;

	for (size_t i = 0; i < CW_ARRAY_SIZE(remedies); i++)
		if (remedies[i].loss == loss)
			cw_cures_copy(cures, &diagnosis->needed, remedies[i].cure);
	for (size_t i = 0; i < CW_ARRAY_SIZE(function_remedies); i++)
		if (is_function(source, function_remedies[i].function))
			cw_cures_copy(cures, &diagnosis->needed, function_remedies[i].cure);
	if (is_function(source, "clocksource_watchdog"))
		cw_cures_add(cures, CW_CURE_TSC_WATCHDOG, NULL);
	if (source_remedies[loss])
		source_remedies[loss](diagnosis, source, cures);
}

static void cure_sharer(const struct diagnosis *diagnosis, enum cw_loss loss,
			struct cw_cures *cures)
{
	const char *placement = cw_json_text(diagnosis->container, "placement");

	if ((int)loss >= CW_INTRUDER_COUNT)
		return;
	if (strcmp(placement, "unplaced") == 0)
		cw_cures_add(cures, CW_CURE_MAKE_ROOM, NULL);
	else if (strcmp(placement, "exclusive") != 0)
		cw_cures_add(cures, CW_CURE_OWN_CPUS, NULL);
	if (diagnosis->site.observes && !diagnosis->site.follows_kubelet)
		cw_cures_add(cures, CW_CURE_ALLOCATE, NULL);
}

/* The cures that lie with the workload itself, whatever the machine. */
static void cure_workload(const struct diagnosis *diagnosis, enum cw_loss loss,
			  struct cw_cures *cures)
{
	static const enum cw_cure of_loss[CW_LOSS_COUNT] = {
		[CW_LOSS_REAL_TIME_LIMIT] = CW_CURE_NORMAL_POLICY,
		[CW_LOSS_HYPERVISOR] = CW_CURE_HYPERVISOR,
		[CW_LOSS_FAULTS] = CW_CURE_PREFAULT,
		[CW_LOSS_RECLAIM] = CW_CURE_MORE_MEMORY,
		[CW_LOSS_COMPACTION] = CW_CURE_RESERVE_HUGE,
		[CW_LOSS_DISK] = CW_CURE_DISK,
	};
	char cgroup[PATH_MAX];

	if (cures->values[CW_CURE_FAIR_SERVER])
		return;
	if (loss == CW_LOSS_OWN_THREADS)
		cure_crowding(diagnosis, cures);
	else if (loss == CW_LOSS_QUOTA)
		cure_quota(diagnosis, CW_CURE_THROTTLING, cures);
	else if (loss == CW_LOSS_DISK &&
		 cw_audit_find_limit(diagnosis->container, "io.max", cgroup) > 0)
		cw_cures_add(cures, CW_CURE_IO_LIMIT, cgroup);
	else if (of_loss[loss])
		cw_cures_add(cures, of_loss[loss], NULL);
}

static json_t *sentence(struct cw_error clauses)
{
	*clauses.message = (char)toupper((unsigned char)*clauses.message);
	return *clauses.message ? json_sprintf("%s.", CW_PRINTABLE(clauses.message))
				: json_string(NO_CURE);
}

static json_t *cure_json(const struct diagnosis *diagnosis, const json_t *entry)
{
	bool shares = json_is_true(cw_json_at(diagnosis->answer, "shares"));
	enum cw_loss loss = cw_loss_named(cw_json_text(entry, "kind"));
	CW_AUTO(cw_cures_clear) struct cw_cures cures = { 0 };

	if (loss == CW_LOSS_COUNT)
		return json_string(NO_CURE);
	if (shares)
		cure_sharer(diagnosis, loss, &cures);
	else
		cure_owner(diagnosis, loss, json_array_get(cw_json_at(entry, "sources"), 0),
			   &cures);
	cure_workload(diagnosis, loss, &cures);
	return sentence(cw_cures_describe(&cures, &diagnosis->site));
}

/*
 * Whether the largest loss is too small to be the cause, or is only the ordinary timer tick, which
 * most machines have. A long stall is worth showing even if the tick adds up to more.
 */
static bool explains_little(const json_t *answer)
{
	const json_t *worst = json_array_get(cw_json_at(answer, "losses"), 0);
	const json_t *delayed = cw_json_at(worst, "delayed_seconds");

	if (json_number_value(json_is_number(delayed) ? delayed : cw_json_at(worst, "seconds")) <
	    LITTLE)
		return true;
	return cw_loss_named(cw_json_text(worst, "kind")) == CW_LOSS_TICK &&
	       json_number_value(cw_json_at(answer, "longest_stall_seconds")) < LITTLE &&
	       has_reason(json_array_get(cw_json_at(worst, "sources"), 0), CW_REASON_NONE);
}

static void add_faults(json_t *faults, const char *name, const json_t *container)
{
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(container, "conditions"), i, each)
		if (json_is_false(cw_json_at(each, "status")))
			(void)json_array_append_new(
				faults, json_pack("{ss ss ss}", "container", name, "type",
						  cw_json_text(each, "type"), "message",
						  cw_json_text(each, "message")));
}

static json_t *reason_json(const struct diagnosis *diagnosis)
{
	const json_t *container = diagnosis->container;

	if (!container || !json_is_true(cw_json_at(diagnosis->answer, "shares")))
		return json_null();
	if (diagnosis->site.observes && json_is_true(cw_json_at(container, "exclusive")))
		return json_string("the agent only observes, and would give it CPUs of its own");
	return json_incref(cw_json_at(container, "reason")) ?: json_null();
}

void cw_diagnose(json_t *answer, const struct cw_audit *audit)
{
	const json_t *status = audit ? audit->status : NULL;
	struct diagnosis diagnosis = { answer, status, .site = cw_site_of_status(status) };
	CW_AUTO(cw_cures_clear) struct cw_cures for_siblings = { 0 };
	json_t *faults = json_array(), *each;
	size_t i;

	json_array_foreach(cw_json_at(status, "containers"), i, each) {
		const struct cw_identity identity = cw_identity_from_json(each);

		if (!is_meant(answer, CW_FULL_NAME(&identity)))
			continue;
		diagnosis.container = each;
		add_faults(faults, CW_FULL_NAME(&identity), each);
	}
	if (audit) {
		json_decref(cw_audit_run(audit, &diagnosis.needed));
	} else {
		cw_cures_add(&diagnosis.needed, CW_CURE_SHIELD_HOST, NULL);
		cw_cures_add(&diagnosis.needed, CW_CURE_SHIELD_IRQ, NULL);
		cw_cures_add(&diagnosis.needed, CW_CURE_WHOLE_CORES, NULL);
	}
	cw_cures_copy(&for_siblings, &diagnosis.needed, CW_CURE_WHOLE_CORES);
	json_array_foreach(cw_json_at(answer, "losses"), i, each)
		(void)json_object_set_new(each, "cure", cure_json(&diagnosis, each));
	(void)json_object_update_new(
		answer, json_pack("{so so sb so}", "false_conditions", faults, "sharing_reason",
				  reason_json(&diagnosis), "little_is_explained",
				  explains_little(answer), "sibling_cure",
				  sentence(cw_cures_describe(&for_siblings, &diagnosis.site))));
	cw_cures_clear(&diagnosis.needed);
}
