/* Keeps the shields in step with the exclusive CPUs. A disabled shield is lifted if it is up. */
#pragma once

#include "base/retry.h"
#include "shield/shield.h"

/* Set `site`, `status.enabled` and `status.fallback`, zero the rest, and start it. */
struct cw_shields {
	struct cw_shield_site site;
	struct cw_shield_status status;
	struct cw_retry shield_retries[CW_MASK_SHIELDS];
	struct cw_retry kernel_retry;
	struct cw_retry setting_retries[CW_CPU_SETTINGS];
	bool has_looked_for_irqbalance;
};

/* What there is to shield. */
struct cw_shield_orders {
	struct cw_cpuset exclusive;
	struct cw_cpuset
		unpartitioned; /* owned CPUs that no partition covers; the host shield does */
	struct cw_owners_needs needs;
};

/* After a failure, `update_again` is called to retry the update. Returns 0 or -ENOMEM. */
int cw_shields_start(struct cw_shields *shields, struct event_base *base,
		     event_callback_fn update_again, void *context);

/* Logs what fails. Returns whether a cpuset of the host's was written. */
bool cw_shields_update(struct cw_shields *shields, const struct cw_shield_orders *orders,
		       const char *const *pinned);

/* Like cw_shields_update(), for the host's cpusets alone. */
bool cw_shields_update_host(struct cw_shields *shields, const struct cw_shield_orders *orders,
			    const char *const *pinned);

void cw_shields_clear(struct cw_shields *shields);

/* Whether the host is kept off exclusive CPUs, by the host shield or by partitions. */
static inline bool cw_shields_cover_host(const struct cw_shields *shields)
{
	return shields->status.enabled[CW_SHIELD_HOST] ||
	       shields->status.enabled[CW_SHIELD_PARTITION];
}
