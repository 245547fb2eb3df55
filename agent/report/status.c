#include "report/status.h"

#include "base/json.h"

static json_t *losses_json(const struct cw_container_view *view)
{
	json_t *stolen = json_object();

	for (int by = 0; by < CW_INTRUDER_COUNT; by++)
		(void)json_object_set_new(stolen, cw_intruder_name(by),
					  cw_json_from_duration(view->status.losses.stolen_ns[by]));
	return json_pack("{si so sI so}", "missing_cpus", view->missing_cpus, "stolen_seconds",
			 stolen, "interrupts", (json_int_t)view->status.losses.interrupts,
			 "interrupt_seconds",
			 cw_json_from_duration(view->status.losses.interrupt_ns));
}

static json_t *container_json(const struct cw_container_view *view, const char *mount)
{
	const struct cw_identity *identity = &view->info->identity;
	json_t *container = json_pack(
		"{ss ss ss ss ss so sb ss ss+}", "namespace", identity->namespace, "pod",
		identity->pod, "name", identity->name, "pod_uid", identity->pod_uid, "qos",
		cw_qos_name(view->info->qos), "cpus", cw_json_from_cpuset(&view->status.cpus),
		"exclusive", view->placement == CW_PLACEMENT_EXCLUSIVE, "placement",
		cw_placement_name(view->placement), "cgroup", mount, view->info->cgroup);

	if (view->placement == CW_PLACEMENT_EXCLUSIVE)
		(void)json_object_update_new(container, losses_json(view));
	return container;
}

static json_t *shields_json(const struct cw_shield_status *shields)
{
	return json_pack("{s{sb si} s{sb si sb}}", cw_shield_name(CW_SHIELD_HOST), "enabled",
			 shields->enabled[CW_SHIELD_HOST], "unmovable",
			 shields->unmovable[CW_SHIELD_HOST], cw_shield_name(CW_SHIELD_IRQ),
			 "enabled", shields->enabled[CW_SHIELD_IRQ], "unmovable",
			 shields->unmovable[CW_SHIELD_IRQ], "irqbalance", shields->irqbalance);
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
		       const struct cw_shield_status *shields)
{
	const char *mount = hierarchy->mounts[CW_CONTROLLER_CPUSET].path;
	json_auto_t *containers = json_array();

	for (size_t i = 0; i < snapshot->container_count; i++)
		if (json_array_append_new(containers,
					  container_json(&snapshot->containers[i], mount)))
			return NULL;
	return json_pack("{ss ss ss ss? so so so so so so so so sO}", "policy",
			 cw_cpu_policy_name(snapshot->policy), "allocator",
			 snapshot->following ? "kubelet" : "agent", "mode",
			 cw_mode_name(snapshot->mode), "mismatch",
			 snapshot->mismatch ? CW_PRINTABLE(snapshot->mismatch) : NULL, "reserved",
			 cw_json_from_cpuset(&snapshot->reserved), "shared",
			 cw_json_from_cpuset(&snapshot->shared), "exclusive",
			 cw_json_from_cpuset(&snapshot->exclusive), "isolated",
			 cw_json_from_cpuset(&snapshot->isolated), "withheld",
			 withheld_json(&snapshot->withheld), "violations",
			 counts_json(snapshot->counters.violations), "repairs",
			 counts_json(snapshot->counters.repairs), "shields", shields_json(shields),
			 "containers", containers);
}
