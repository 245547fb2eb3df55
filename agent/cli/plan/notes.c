/* What a plan skipped or does not model, so that nothing is left out in silence. */
#include "cli/plan/plan.h"

#include <stdarg.h>
#include <string.h>

#include "base/log.h"

void cw_plan_note(struct cw_plan *plan, const char *format, ...)
{
	json_t *count = json_array_get(json_object_get(plan->notes, format), 1);
	struct cw_error note;
	va_list arguments;

	if (count) {
		(void)json_integer_set(count, json_integer_value(count) + 1);
		return;
	}
	va_start(arguments, format);
	vsnprintf(note.message, sizeof(note.message), format, arguments);
	va_end(arguments);
	if (json_object_set_new(plan->notes, format,
				json_pack("[oi]", json_string_nocheck(note.message), 1)) < 0)
		cw_log_warning("%s", note.message);
}

void cw_plan_log_notes(const struct cw_plan *plan)
{
	const char *format;
	json_t *note;

	json_object_foreach(plan->notes, format, note) {
		const char *text = json_string_value(json_array_get(note, 0));
		json_int_t others = json_integer_value(json_array_get(note, 1)) - 1;

		if (others)
			cw_log_warning("%s (and %" JSON_INTEGER_FORMAT " more like it)", text,
				       others);
		else
			cw_log_warning("%s", text);
	}
}

void cw_plan_note_settings(struct cw_plan *plan, const struct cw_settings *settings)
{
	if (settings->policy_is_assumed)
		cw_plan_note(plan,
			     "--config names no cpuManagerPolicy, so this plan assumes static; "
			     "kubelet's default is none, which pins nothing");
	if (settings->has_memory_manager)
		cw_plan_note(plan, "the Memory Manager (memoryManagerPolicy) is not modelled; its "
				   "hints can move pods to other NUMA nodes");
	if (settings->has_pod_level_managers)
		cw_plan_note(plan, "the feature gate PodLevelResourceManagers is not modelled");
	if (plan->devices.count && settings->policy.topology_policy == CW_TOPOLOGY_NONE)
		cw_plan_note(plan, "--device has no effect without a --topology-manager-policy");
}

void cw_plan_note_topology(struct cw_plan *plan, const char *file)
{
	const struct cw_topology *topology = cw_ledger_topology(plan->ledger);

	if (topology->undescribed_nodes)
		cw_plan_note(
			plan,
			"%s leaves out %d of the NUMA nodes that it lists, so any CPUs on them "
			"count as one node; save it with \"lstopo --disallowed\"",
			file, topology->undescribed_nodes);
	if (!cw_cpuset_is_empty(&topology->undescribed_cpus))
		cw_plan_note(plan,
			     "%s leaves out CPUs %s; unless they are offline, save it with "
			     "\"lstopo --disallowed\"",
			     file, CW_CPULIST(&topology->undescribed_cpus));
}

void cw_plan_note_pod(struct cw_plan *plan, const struct cw_manifest_entry *entry,
		      const struct cw_manifest_pod *pod)
{
	bool aligns = cw_ledger_config(plan->ledger)->topology_policy != CW_TOPOLOGY_NONE;

	if (pod->has_overhead)
		cw_plan_note(plan, "%s/%s: runtime class overhead is not modelled",
			     entry->namespace, entry->name);
	if (pod->has_empty_resources && !entry->phase && pod->spec.qos != CW_QOS_BEST_EFFORT)
		cw_plan_note(
			plan,
			"%s/%s: spec.resources names no CPU or memory, and is passed over; older "
			"versions of Kubernetes make such a pod BestEffort, so remove it",
			entry->namespace, entry->name);
	if (pod->unplaced_resource && aligns)
		cw_plan_note(plan,
			     "%s/%s: %s does not affect placement without --device %s=ADDRESS",
			     entry->namespace, entry->name, pod->unplaced_resource,
			     pod->unplaced_resource);
	if (entry->replicas == 0)
		cw_plan_note(plan, "skipped %s %s/%s, which has no replicas", entry->kind,
			     entry->namespace, entry->name);
}

static void note_skipped_kinds(struct cw_plan *plan, json_t *skipped)
{
	struct cw_error list = { "" };
	const char *kind;
	json_t *count;

	json_object_foreach(skipped, kind, count)
		cw_error_format(&list, "%s%s%" JSON_INTEGER_FORMAT " %s", list.message,
				*list.message ? ", " : "", json_integer_value(count), kind);
	if (*list.message)
		cw_plan_note(plan, "skipped %s", list.message);
	if (json_object_get(skipped, "LimitRange"))
		cw_plan_note(plan, "the defaults of a LimitRange are not applied to pods");
	if (json_object_get(skipped, "KubeletConfiguration"))
		cw_plan_note(plan, "a KubeletConfiguration is read only through --config");
}

static void note_nodes(struct cw_plan *plan, const struct cw_manifest *manifest)
{
	const char *first = NULL, *second = NULL;

	for (size_t i = 0; i < manifest->count; i++) {
		const char *node = manifest->entries[i].node;

		if (node && plan->node && strcmp(node, plan->node) == 0)
			return;
		first = first ?: node;
		if (node && strcmp(node, first) != 0)
			second = node;
	}
	if (plan->node && first)
		cw_plan_note(plan, "no pod is on node %s; --node takes a name such as %s",
			     plan->node, first);
	else if (second)
		cw_plan_note(
			plan,
			"pods of several nodes (such as %s and %s) were planned as one node's; "
			"choose one with --node",
			first, second);
}

static void note_overcommit(struct cw_plan *plan)
{
	struct cw_cpuset reserved = cw_ledger_reserved(plan->ledger);
	int allocatable = cw_cpuset_count(&cw_ledger_topology(plan->ledger)->online) -
			  cw_cpuset_count(&reserved);
	double milli = 0;
	const char *uid;
	json_t *pod;

	json_object_foreach(plan->pods, uid, pod)
		milli += json_number_value(json_object_get(pod, "cpu"));
	if (milli > allocatable * 1000.0)
		cw_plan_note(plan,
			     "the admitted pods request %g CPUs and %d are not reserved; the "
			     "scheduler's check that pods fit is not modelled",
			     milli / 1000, allocatable);
}

void cw_plan_note_input(struct cw_plan *plan, const struct cw_manifest *manifest)
{
	note_skipped_kinds(plan, manifest->skipped);
	note_nodes(plan, manifest);
	note_overcommit(plan);
}
