#include "shield/keeper.h"

#include "base/log.h"

static void look_for_irqbalance(struct cw_shield_status *status)
{
	bool is_running = cw_irqbalance_is_running();

	if (is_running && !status->irqbalance)
		cw_log_warning(CW_IRQBALANCE_ADVICE);
	status->irqbalance = is_running;
}

/* Returns whether it wrote anything. */
static bool update(struct cw_shields *shields, enum cw_shield shield,
		   const struct cw_cpuset *exclusive)
{
	const struct cw_cpuset none = { 0 };
	struct cw_shield_result result;
	struct cw_error error;
	int r = cw_shield_apply(&shields->site, shield,
				shields->status.enabled[shield] ? exclusive : &none, &result,
				&error);

	if (r < 0 && !shields->is_failing[shield])
		cw_log_warning("shield %s: %s; will keep trying", cw_shield_name(shield),
			       error.message);
	else if (result.undone)
		cw_log_warning("shield %s: something had undone %u of its settings",
			       cw_shield_name(shield), result.undone);
	shields->is_failing[shield] = r < 0;
	/* A shield that is not up at all must not look whole. */
	shields->status.unmovable[shield] = result.unmovable ?: r < 0;
	return result.changed;
}

bool cw_shields_update(struct cw_shields *shields, const struct cw_cpuset *exclusive,
		       const char *const *pinned)
{
	struct cw_shield_status *status = &shields->status;
	bool host_changed, irq_changed;

	shields->site.pinned = pinned;
	host_changed = update(shields, CW_SHIELD_HOST, exclusive);
	irq_changed = update(shields, CW_SHIELD_IRQ, exclusive);
	shields->site.pinned = NULL;

	/* The search reads all of /proc, so it needs a reason. */
	if (status->enabled[CW_SHIELD_IRQ] &&
	    (!shields->has_run || irq_changed || status->irqbalance))
		look_for_irqbalance(status);
	shields->has_run = true;
	return host_changed;
}
