/* Keeps the shields in step with the exclusive CPUs. One that is off is taken down if it stands. */
#include "base/log.h"
#include "daemon/state.h"

static void look_for_irqbalance(struct cw_agent *agent)
{
	bool is_running = cw_irqbalance_is_running();

	if (is_running && !agent->shields.irqbalance)
		cw_log_warning(CW_IRQBALANCE_ADVICE);
	agent->shields.irqbalance = is_running;
}

void cw_agent_update_shield(struct cw_agent *agent, enum cw_shield shield)
{
	const struct cw_shield_site site = {
		.hierarchy = &agent->hierarchy,
		.cgroup_root = agent->settings.kubelet_style.cgroup_root,
		.run_tree = CW_RUN_TREE,
		.state_fd = agent->state_fd,
	};
	const struct cw_cpuset none = { 0 };
	bool is_enabled = agent->settings.shields[shield];
	struct cw_shield_result result;
	struct cw_error error;
	int r;

	agent->shields.enabled[shield] = is_enabled && !agent->settings.observe;
	if (!agent->synced || !cw_agent_may_write(agent))
		return;
	r = cw_shield_apply(&site, shield, is_enabled ? &agent->exclusive : &none, &result, &error);
	if (r < 0 && !agent->shield_is_failing[shield])
		cw_log_warning("shield %s: %s; will keep trying", cw_shield_name(shield),
			       error.message);
	else if (result.undone)
		cw_log_warning("shield %s: something had undone %u of its settings",
			       cw_shield_name(shield), result.undone);
	agent->shield_is_failing[shield] = r < 0;
	/* A shield that is not up at all must not look whole. */
	agent->shields.unmovable[shield] = result.unmovable ?: r < 0;

	if (shield == CW_SHIELD_HOST && result.changed)
		cw_agent_keep_to_reserved_cpus(agent);
	if (shield == CW_SHIELD_IRQ && is_enabled &&
	    (!agent->shielded_ns || result.changed || agent->shields.irqbalance))
		look_for_irqbalance(agent);
}

void cw_agent_update_shields(struct cw_agent *agent)
{
	for (enum cw_shield shield = 0; shield < CW_SHIELD_COUNT; shield++)
		cw_agent_update_shield(agent, shield);
	agent->shielded_ns = cw_now();
}
