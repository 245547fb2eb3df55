#include "report/status.h"

#include "base/json.h"
#include "report/memory.h"

static json_t *losses_json(const struct cw_container_view *view)
{
	const struct cw_loss_totals *lost = cw_view_losses(view);
	json_t *stolen = json_object();

	for (int by = 0; by < CW_INTRUDER_COUNT; by++)
		(void)json_object_set_new(stolen, cw_intruder_name(by),
					  cw_json_from_duration(lost->counts.lost_ns[by]));
	return json_pack("{si so sI so}", "missing_cpus", view->missing_cpus, "stolen_seconds",
			 stolen, "interrupts", (json_int_t)lost->interrupts, "interrupt_seconds",
			 cw_json_from_duration(lost->interrupt_ns));
}

static json_t *tuning_json(const struct cw_container_view *view)
{
	static const char *const partitions[] = {
		[CW_PARTITION_IS_ROOT] = "root",
		[CW_PARTITION_IS_ISOLATED] = "isolated",
		[CW_PARTITION_IS_FOREIGN] = "foreign",
		[CW_PARTITION_FAILED] = "failed",
	};
	struct cw_tuning tuning = view->owner->tuning;
	json_t *refusals = json_object();

	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++)
		if (view->owner->refusals[tunable])
			(void)json_object_set_new(
				refusals, cw_tunables[tunable].name,
				cw_json_from_text(view->owner->refusals[tunable]));
	/* Only the cgroup shows whether its manager has set the memory nodes. */
	if (view->status.mems == CW_MEMS_MANAGERS && CW_TAKE(tuning.values[CW_TUNABLE_MEMS], 0) &&
	    view->info->demand.tuning.values[CW_TUNABLE_MEMS])
		(void)json_object_set_new(refusals, cw_tunables[CW_TUNABLE_MEMS].name,
					  json_string(CW_MANAGERS_MEMS));
	return json_pack("{ss? so so}", "partition", partitions[view->status.partition], "tuning",
			 cw_tuning_to_json(&tuning), "tuning_refused", refusals);
}

json_t *cw_status_reason(const struct cw_snapshot *snapshot, const struct cw_container_view *view,
			 const struct cw_explainer *explainer)
{
	const struct cw_container_info *info = view->info;
	struct cw_error why;

	if (view->placement == CW_PLACEMENT_EXCLUSIVE)
		return json_null();
	if (view->placement == CW_PLACEMENT_UNIDENTIFIED)
		return json_string("its bundle cannot be read");
	if (view->placement != CW_PLACEMENT_SHARED)
		return cw_json_from_text(view->reason ?: "it waits for free CPUs");
	if (snapshot->policy == CW_CPU_POLICY_NONE)
		return json_string("the CPU manager policy is none");
	if (info->is_auxiliary)
		return json_string("it is the runtime's own");
	if (!explainer || !explainer->explain(explainer->context, info, &why))
		cw_pod_explain_sharing(info->qos, NULL, info->demand.cpu_milli, &why);
	return cw_json_from_text(why.message);
}

static json_t *container_json(const struct cw_container_view *view, const char *mount,
			      json_t *reason)
{
	const struct cw_identity *identity = &view->info->identity;
	json_t *container = json_pack(
		"{ss ss ss ss ss so sb ss so ss+}", "namespace", identity->namespace, "pod",
		identity->pod, "name", identity->name, "pod_uid", identity->pod_uid, "qos",
		cw_qos_name(view->info->qos), "cpus", cw_json_from_cpuset(&view->status.cpus),
		"exclusive", view->placement == CW_PLACEMENT_EXCLUSIVE, "placement",
		cw_placement_name(view->placement), "reason", reason, "cgroup", mount,
		view->info->cgroup);

	if (view->placement == CW_PLACEMENT_EXCLUSIVE)
		(void)json_object_update_new(container, losses_json(view));
	if (view->owner) {
		(void)cw_owner_cpus_add_to_json(container, &view->owner->cpus);
		(void)json_object_update_new(container, tuning_json(view));
		(void)json_object_set_new(container, "memory", cw_memory_json(view->memory));
	}
	return container;
}

static json_t *shields_json(const struct cw_snapshot *snapshot,
			    const struct cw_shield_status *shields)
{
	return json_pack("{s{sb si} s{sb si sb} s{sb si ss?}}", cw_shield_name(CW_SHIELD_HOST),
			 "enabled", shields->enabled[CW_SHIELD_HOST], "unmovable",
			 shields->unmovable[CW_SHIELD_HOST], cw_shield_name(CW_SHIELD_IRQ),
			 "enabled", shields->enabled[CW_SHIELD_IRQ], "unmovable",
			 shields->unmovable[CW_SHIELD_IRQ], "irqbalance", shields->irqbalance,
			 cw_shield_name(CW_SHIELD_PARTITION), "enabled",
			 shields->enabled[CW_SHIELD_PARTITION], "unmovable",
			 cw_snapshot_failed_partitions(snapshot), "fallback", shields->fallback);
}

static void add_faults(json_t *list, enum cw_shield shield, const char *fault, const json_t *names)
{
	json_t *name;
	size_t i;

	json_array_foreach(names, i, name)
		(void)json_array_append_new(list, json_pack("{ss ss sO}", "shield",
							    cw_shield_name(shield), "fault", fault,
							    "name", name));
}

static json_t *faults_json(const struct cw_shield_status *shields)
{
	json_t *list = json_array();

	for (enum cw_shield shield = 0; shield < CW_MASK_SHIELDS; shield++) {
		add_faults(list, shield, "unmovable", shields->faults[shield].unmovable);
		add_faults(list, shield, "undone", shields->faults[shield].undone);
	}
	return list;
}

static json_t *withheld_json(const struct cw_withheld *withheld)
{
	json_t *list = json_array();

	for (size_t i = 0; i < withheld->count; i++) {
		const struct cw_holder *holder = &withheld->holders[i];

		(void)json_array_append_new(
			list, json_pack("{so ss?}", "cpus", cw_json_from_cpuset(&holder->cpus),
					"cgroup", holder->cgroup[0] ? holder->cgroup : NULL));
	}
	return list;
}

static json_t *counts_json(const uint64_t counts[CW_VIOLATION_KINDS])
{
	json_t *object = json_object();

	for (int kind = 0; kind < CW_VIOLATION_KINDS; kind++)
		(void)json_object_set_new(object, cw_kind_name(kind),
					  json_integer((json_int_t)counts[kind]));
	return object;
}

json_t *cw_status_json(const struct cw_snapshot *snapshot, const struct cw_hierarchy *hierarchy,
		       const struct cw_shield_status *shields, const struct cw_explainer *explainer)
{
	const char *mount = hierarchy->mounts[CW_CONTROLLER_CPUSET].path;
	json_auto_t *containers = json_array();

	for (size_t i = 0; i < snapshot->container_count; i++) {
		const struct cw_container_view *view = &snapshot->containers[i];
		json_t *reason = cw_status_reason(snapshot, view, explainer);

		if (json_array_append_new(containers, container_json(view, mount, reason)))
			return NULL;
	}
	return json_pack(
		"{ss ss ss ss? ss? so so so so so so so so so so so sO}", "policy",
		cw_cpu_policy_name(snapshot->policy), "allocator",
		snapshot->following ? "kubelet" : "agent", "mode", cw_mode_name(snapshot->mode),
		"mismatch", snapshot->mismatch ? CW_PRINTABLE(snapshot->mismatch) : NULL,
		"bad_settings",
		snapshot->bad_settings ? CW_PRINTABLE(snapshot->bad_settings) : NULL, "reserved",
		cw_json_from_cpuset(&snapshot->reserved), "reserved_waiting",
		cw_json_from_cpuset(&snapshot->reserved_waiting), "shared",
		cw_json_from_cpuset(&snapshot->shared), "exclusive",
		cw_json_from_cpuset(&snapshot->exclusive), "isolated",
		cw_json_from_cpuset(&snapshot->isolated), "mixed",
		cw_json_from_cpuset(&snapshot->mixed), "withheld",
		withheld_json(&snapshot->withheld), "violations",
		counts_json(snapshot->counters.violations), "repairs",
		counts_json(snapshot->counters.repairs), "shields", shields_json(snapshot, shields),
		"shield_faults", faults_json(shields), "containers", containers);
}
