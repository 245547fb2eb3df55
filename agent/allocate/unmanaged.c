#include "allocate/unmanaged.h"

#include "allocate/transaction.h"

/* Any pod can carry the annotation, so alone it counts only where kubelet still holds the pod. */
static bool is_on_platform_cpus(const struct cw_allocator *allocator,
				const struct cw_container_info *info)
{
	struct cw_cpuset reserved = cw_ledger_reserved(allocator->ledger);
	bool has_cpus = !cw_cpuset_is_empty(&info->runtime_cpus);
	bool is_on_reserved = has_cpus && cw_cpuset_is_subset(&info->runtime_cpus, &reserved);

	/* Kubelet gives a pause container no CPUs, so these are CRI-O's infra_ctr_cpuset. */
	if (info->is_pause && has_cpus)
		return true;
	if (allocator->is_following)
		return info->is_platform || (is_on_reserved && info->qos != CW_QOS_GUARANTEED);
	return info->is_platform && is_on_reserved;
}

const char *cw_why_unmanaged(const struct cw_allocator *allocator,
			     const struct cw_container_info *info)
{
	/* Where we allocate, nobody else would keep the sandbox off exclusive CPUs. */
	if (info->is_sandboxed && (allocator->is_following || !info->is_pause))
		return "its pod runs in a sandbox, which its runtime places";
	if (info->has_foreign_cpuset)
		return "its runtime has chosen its CPUs";
	if (is_on_platform_cpus(allocator, info))
		return "CRI-O keeps it on the platform's CPUs";
	return NULL;
}

void cw_report_unmanaged(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	const struct cw_container_info *info = &entry->allocation.info;
	const char *why = cw_why_unmanaged(allocator, info);
	bool is_denied = info->is_sandboxed && info->qos == CW_QOS_GUARANTEED && !info->ineligible;

	if ((!why && !is_denied) || CW_TAKE(entry->unmanaged_reported, true))
		return;
	if (why)
		(void)cw_transaction_report(allocator, CW_KIND_UNMANAGED, &info->identity, why);
	else
		(void)cw_transaction_report(
			allocator, CW_KIND_REFUSAL, &info->identity,
			"its pod runs in a sandbox, as under Kata or gVisor, and so shares");
}
