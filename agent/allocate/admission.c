#include "allocate/admission.h"

#include <string.h>

#include "allocate/targets.h"
#include "allocate/transaction.h"

static bool is_namesake(const struct cw_allocator_entry *entry,
			const struct cw_container_info *info)
{
	return cw_identity_is_same_owner(&entry->allocation.info.identity, &info->identity);
}

/* Returns the refusal's message, and keeps a copy for `status`. */
static struct cw_error note_refusal(struct cw_allocator *allocator,
				    const struct cw_container_info *info,
				    const struct cw_refusal *refusal)
{
	struct cw_allocator_entry *entry;
	struct cw_error text = cw_refusal_text(refusal);

	TAILQ_FOREACH(entry, &allocator->entries, link)
		if (is_namesake(entry, info))
			free(CW_TAKE(entry->refusal, strdup(text.message)));
	return text;
}

static void report_refusal(struct cw_allocator *allocator, const struct cw_container_info *info,
			   const struct cw_refusal *refusal)
{
	struct cw_error text = note_refusal(allocator, info, refusal);

	(void)cw_transaction_report(allocator, CW_KIND_REFUSAL, &info->identity, text.message);
}

/* A container that comes back with a different request is a new container under an old name. */
static bool replaces_namesake(const struct cw_allocator *allocator,
			      const struct cw_container_info *info)
{
	const struct cw_assignment *earlier = cw_assignment_of(allocator, info);

	return earlier && !info->ineligible &&
	       (cw_cpuset_count(&earlier->cpus) != cw_cpus_asked(info) ||
		earlier->idles_siblings != cw_container_idles_siblings(info) ||
		!cw_cpuset_is_subset(&info->demand.cpuset, &earlier->cpus));
}

/* The name of an assignment's holder. If it is not running, only its pod's UID is known. */
static const char *name_holder(const struct cw_allocator *allocator,
			       const struct cw_assignment *assignment, char text[CW_FULL_NAME_SIZE])
{
	const struct cw_allocator_entry *entry;

	TAILQ_FOREACH(entry, &allocator->entries, link)
		if (cw_assignment_of(allocator, &entry->allocation.info) == assignment)
			return cw_identity_format(&entry->allocation.info.identity, text);
	/* A holder without an entry is either stopped or new in the current batch. */
	snprintf(text, CW_FULL_NAME_SIZE, "%s%s", assignment->pod_uid,
		 cw_cpuset_overlaps(&assignment->cpus, &allocator->transaction.granted)
			 ? ""
			 : ", which is stopped");
	return text;
}

void cw_name_holders(const struct cw_allocator *allocator, const struct cw_container_info *info,
		     struct cw_error *error)
{
	const struct cw_assignment named = { .idles_siblings = cw_container_idles_siblings(info),
					     .cpus = info->demand.cpuset };
	struct cw_cpuset wanted = cw_ledger_held(allocator->ledger, &named);
	size_t count;
	const struct cw_assignment *assignments = cw_ledger_assignments(allocator->ledger, &count);
	const struct cw_assignment *own = cw_assignment_of(allocator, info);
	const char *separator = ":";

	for (size_t i = 0; i < count; i++) {
		struct cw_cpuset held = cw_ledger_held(allocator->ledger, &assignments[i]);
		char name[CW_FULL_NAME_SIZE];

		held = cw_cpuset_and(&wanted, &held);
		if (!cw_cpuset_is_empty(&held) && &assignments[i] != own)
			cw_error_format(error, "%s%s %s by %s", error->message,
					CW_TAKE(separator, ";"), CW_CPULIST(&held),
					name_holder(allocator, &assignments[i], name));
	}
}

/* What the pod's app containers hold. They do not run while an init container does. */
static struct cw_cpuset idle_cpus(const struct cw_ledger *ledger, const char *pod_uid)
{
	size_t count;
	const struct cw_assignment *assignments = cw_ledger_assignments(ledger, &count);
	struct cw_cpuset idle = { 0 };

	for (size_t i = 0; i < count; i++)
		if (assignments[i].kind == CW_CONTAINER_APP &&
		    strcmp(assignments[i].pod_uid, pod_uid) == 0)
			idle = cw_cpuset_or(&idle, &assignments[i].cpus);
	return idle;
}

/* Lends the app containers' CPUs to the one container of `pod`, and adds free CPUs if needed. */
static int lend(struct cw_ledger *ledger, const struct cw_pod_spec *pod, struct cw_refusal *refusal)
{
	struct cw_cpuset idle = idle_cpus(ledger, pod->uid);
	struct cw_assignment loan = { .kind = CW_CONTAINER_INIT };
	int missing = cw_pod_demand(pod, pod->containers), r;

	(void)cw_text_copy(loan.pod_uid, CW_NAME_SIZE, pod->uid);
	(void)cw_text_copy(loan.container, CW_NAME_SIZE, pod->containers->name);
	for (int cpu = -1; missing > 0 && (cpu = cw_cpuset_next(&idle, cpu)) >= 0; missing--)
		cw_cpuset_add(&loan.cpus, cpu);
	r = cw_ledger_keep(ledger, &loan, &refusal->error);
	if (r == 0 && missing > 0)
		r = cw_ledger_resize(ledger, pod, refusal);
	if (r == 0)
		return 0;
	(void)cw_ledger_release_container(ledger, loan.pod_uid, loan.container);
	refusal->reason = CW_REFUSAL_UNEXPECTED_ADMISSION;
	return r;
}

/* Init containers run again when their pod's sandbox is remade, long after they lost their CPUs. */
static int grant(struct cw_allocator *allocator, const struct cw_container_info *info,
		 const struct cw_pod_spec *pod, struct cw_refusal *refusal)
{
	struct cw_cpuset idle = { 0 };

	if (info->kind == CW_CONTAINER_INIT && !cw_container_has_claim(info))
		idle = idle_cpus(allocator->ledger, info->identity.pod_uid);
	if (cw_cpuset_is_empty(&idle))
		return cw_transaction_grant(allocator, cw_ledger_admit, info, pod, refusal);
	return cw_transaction_grant(allocator, lend, info, NULL, refusal);
}

int cw_admit(struct cw_allocator *allocator, const struct cw_container_info *info,
	     const struct cw_pod_spec *pod, struct cw_refusal *refusal)
{
	bool replaces = replaces_namesake(allocator, info);
	int r = replaces ? cw_transaction_save(allocator, refusal) : 0;

	if (r < 0)
		return r;
	if (replaces)
		(void)cw_ledger_release_container(allocator->ledger, info->identity.pod_uid,
						  info->identity.name);
	if (cw_is_waiting(allocator, info)) {
		allocator->pinning_requests++;
		r = grant(allocator, info, pod, refusal);
		allocator->transaction.is_counted = r == 0;
	}
	if (r == 0) {
		allocator->transaction.ledger_changed |= replaces;
		return 0;
	}
	if (r == -EBUSY)
		cw_name_holders(allocator, info, &refusal->error);
	if (replaces)
		cw_transaction_roll_back(allocator);
	allocator->pinning_errors++;
	report_refusal(allocator, info, refusal);
	return r;
}

void cw_admit_again(struct cw_allocator *allocator, const struct cw_container_info *info,
		    const struct cw_pod_spec *pod)
{
	struct cw_refusal refusal = { 0 };

	if (cw_is_waiting(allocator, info) &&
	    cw_transaction_grant(allocator, cw_ledger_admit, info, pod, &refusal) < 0)
		(void)note_refusal(allocator, info, &refusal);
}

/* What the container asked for until now. A restarted one has two entries for a moment. */
static int64_t current_milli(const struct cw_allocator *allocator,
			     const struct cw_container_info *info)
{
	const struct cw_allocator_entry *entry;

	TAILQ_FOREACH(entry, &allocator->entries, link)
		if (is_namesake(entry, info) &&
		    entry->allocation.info.demand.cpu_milli != info->demand.cpu_milli)
			return entry->allocation.info.demand.cpu_milli;
	return info->demand.cpu_milli;
}

/* The newest entry becomes the subject. */
static void set_milli(struct cw_allocator *allocator, const struct cw_container_info *info,
		      int64_t milli)
{
	struct cw_allocator_entry *entry;

	TAILQ_FOREACH(entry, &allocator->entries, link) {
		if (!is_namesake(entry, info))
			continue;
		entry->allocation.info.demand.cpu_milli = milli;
		allocator->transaction.subject = entry;
	}
}

int cw_resize(struct cw_allocator *allocator, const struct cw_container_info *info,
	      struct cw_refusal *refusal)
{
	const struct cw_assignment *assignment = cw_assignment_of(allocator, info);
	int64_t old_milli = current_milli(allocator, info);
	int64_t has = assignment ? cw_cpuset_count(&assignment->cpus) * INT64_C(1000) : old_milli;
	int r;

	if ((has == info->demand.cpu_milli && old_milli == has) ||
	    (info->ineligible && !assignment) || cw_container_has_claim(info))
		return 0;
	r = cw_transaction_grant(allocator, cw_ledger_resize, info, NULL, refusal);
	if (r < 0) {
		report_refusal(allocator, info, refusal);
		return r;
	}
	allocator->transaction.is_resized = true;
	allocator->transaction.old_milli = old_milli;
	set_milli(allocator, info, info->demand.cpu_milli);
	return 0;
}

bool cw_owe_growth(struct cw_allocator *allocator, const struct cw_container_info *info)
{
	const struct cw_assignment *assignment = cw_assignment_of(allocator, info);
	struct cw_allocator_entry *entry;

	if (!assignment || cw_cpus_asked(info) <= cw_cpuset_count(&assignment->cpus))
		return false;
	set_milli(allocator, info, info->demand.cpu_milli);
	TAILQ_FOREACH(entry, &allocator->entries, link)
		if (is_namesake(entry, info))
			entry->is_owed_growth = true;
	return true;
}

void cw_revoke(struct cw_allocator *allocator, const struct cw_container_info *info)
{
	cw_transaction_roll_back(allocator);
	if (info && allocator->transaction.is_resized)
		set_milli(allocator, info, allocator->transaction.old_milli);
}

void cw_report_late_refusal(struct cw_allocator *allocator, const struct cw_container_info *info,
			    struct cw_refusal *refusal)
{
	const struct cw_transaction *transaction = &allocator->transaction;

	refusal->reason =
		transaction->is_resized ? CW_REFUSAL_INFEASIBLE : CW_REFUSAL_UNEXPECTED_ADMISSION;
	allocator->pinning_errors += transaction->is_counted;
	if (transaction->is_counted || transaction->is_resized)
		report_refusal(allocator, info, refusal);
}
