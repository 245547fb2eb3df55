#include "shield/keeper.h"

#include "base/clock.h"
#include "base/log.h"
#include "shield/watch.h"

#define BACKOFF CW_BACKOFF(100 * CW_MILLISECOND, 30 * CW_SECOND)

int cw_shields_start(struct cw_shields *shields, struct event_base *base,
		     event_callback_fn update_again, void *context)
{
	int r = cw_retry_init(&shields->kernel_retry, base, BACKOFF, update_again, context);

	for (int i = 0; r == 0 && i < CW_MASK_SHIELDS; i++)
		r = cw_retry_init(&shields->shield_retries[i], base, BACKOFF, update_again,
				  context);
	for (int i = 0; r == 0 && i < CW_CPU_SETTINGS; i++)
		r = cw_retry_init(&shields->setting_retries[i], base, BACKOFF, update_again,
				  context);
	return r;
}

/* Notes how an attempt has ended, and returns whether that is a failure to log. */
static bool begins_to_fail(struct cw_retry *retry, int result)
{
	if (result < 0)
		return cw_retry_failed(retry);
	(void)cw_retry_succeeded(retry);
	return false;
}

static void look_for_irqbalance(struct cw_shields *shields)
{
	bool is_running = cw_irqbalance_is_running();

	if (is_running && !shields->status.irqbalance)
		cw_log_warning(CW_IRQBALANCE_ADVICE);
	shields->status.irqbalance = is_running;
	shields->has_looked_for_irqbalance = true;
}

static void log_undone(enum cw_shield shield, const json_t *names)
{
	struct cw_error list = { "" };
	const json_t *name;
	size_t i;

	json_array_foreach(names, i, name)
		cw_error_format(&list, "%s%s%s", list.message, i ? ", " : "",
				json_string_value(name));
	cw_log_warning("shield %s: something had undone %zu of its settings: %s",
		       cw_shield_name(shield), json_array_size(names), list.message);
}

/* Returns whether it wrote anything. */
static bool update(struct cw_shields *shields, enum cw_shield shield, const struct cw_cpuset *cpus)
{
	struct cw_shield_faults *faults = &shields->status.faults[shield];
	struct cw_shield_result result;
	struct cw_error error;
	int r = cw_shield_apply(&shields->site, shield, cpus, &result, &error);

	if (begins_to_fail(&shields->shield_retries[shield], r))
		cw_log_warning("shield %s: %s; will keep trying", cw_shield_name(shield),
			       error.message);
	else if (result.names.undone)
		log_undone(shield, result.names.undone);
	if (result.must_repeat)
		cw_retry_later(&shields->shield_retries[shield]);
	/* A shield that has failed outright must not report zero faults. */
	shields->status.unmovable[shield] = result.unmovable ?: r < 0;
	json_decref(CW_TAKE(faults->unmovable, result.names.unmovable));
	if (result.names.undone || cw_cpuset_is_empty(cpus))
		json_decref(CW_TAKE(faults->undone, result.names.undone));
	return result.changed;
}

static struct cw_cpuset cpus_without_host(const struct cw_shield_status *status,
					  const struct cw_shield_orders *orders)
{
	if (status->enabled[CW_SHIELD_HOST])
		return orders->exclusive;
	if (status->enabled[CW_SHIELD_PARTITION])
		return cw_cpuset_or(&orders->unpartitioned, &orders->needs.idle);
	return (struct cw_cpuset){ 0 };
}

static void update_irqs(struct cw_shields *shields, const struct cw_shield_orders *orders)
{
	bool is_enabled = shields->status.enabled[CW_SHIELD_IRQ];
	struct cw_cpuset cpus =
		cw_cpuset_minus(is_enabled ? &orders->exclusive : &orders->needs.without_irqs,
				&orders->needs.housekeeping);
	bool has_written = update(shields, CW_SHIELD_IRQ, &cpus);

	/* Looking for irqbalance reads all of /proc, so do it only when there is a reason. */
	if (!is_enabled && cw_cpuset_is_empty(&cpus))
		shields->status.irqbalance = false;
	else if (!shields->has_looked_for_irqbalance || has_written || shields->status.irqbalance)
		look_for_irqbalance(shields);
}

static void update_cpu_setting(struct cw_shields *shields, enum cw_cpu_setting setting,
			       const struct cw_cpu_plan *plan)
{
	struct cw_error error;
	int r = cw_cpu_setting_apply(&shields->site, setting, plan, &error);

	if (begins_to_fail(&shields->setting_retries[setting], r))
		cw_log_warning("%s: %s; will keep trying",
			       cw_tunables[cw_cpu_setting_info(setting).tunable].name,
			       error.message);
}

static void update_kernel_threads(struct cw_shields *shields, const struct cw_shield_orders *orders)
{
	struct cw_cpuset cpus = cpus_without_host(&shields->status, orders);
	struct cw_error error;

	if (begins_to_fail(&shields->kernel_retry,
			   cw_shield_apply_to_kernel(&shields->site, &cpus, &error)))
		cw_log_warning("shield host: %s; will keep trying", error.message);
}

bool cw_shields_update_host(struct cw_shields *shields, const struct cw_shield_orders *orders,
			    const char *const *pinned)
{
	struct cw_cpuset without_host = cpus_without_host(&shields->status, orders);
	bool host_changed;

	shields->site.pinned = pinned;
	shields->site.owned = orders->exclusive;
	host_changed = update(shields, CW_SHIELD_HOST, &without_host);
	shields->site.pinned = NULL;
	cw_shield_watch_sweep(shields->site.watch);
	return host_changed;
}

bool cw_shields_update(struct cw_shields *shields, const struct cw_shield_orders *orders,
		       const char *const *pinned)
{
	bool host_changed = cw_shields_update_host(shields, orders, pinned);

	update_kernel_threads(shields, orders);
	update_irqs(shields, orders);
	for (enum cw_cpu_setting setting = 0; setting < CW_CPU_SETTINGS; setting++)
		update_cpu_setting(shields, setting, &orders->needs.plan);
	return host_changed;
}

void cw_shields_clear(struct cw_shields *shields)
{
	for (int shield = 0; shield < CW_MASK_SHIELDS; shield++) {
		cw_shield_faults_clear(&shields->status.faults[shield]);
		cw_retry_clear(&shields->shield_retries[shield]);
	}
	cw_retry_clear(&shields->kernel_retry);
	for (int setting = 0; setting < CW_CPU_SETTINGS; setting++)
		cw_retry_clear(&shields->setting_retries[setting]);
}
