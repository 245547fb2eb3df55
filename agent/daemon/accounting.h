/* Reads the meters, and keeps an account of each owner's losses for the history and the metrics. */
#pragma once

#include "daemon/authors.h"
#include "daemon/intrusions.h"
#include "report/history.h"
#include "report/period.h"

struct cw_accounting;

struct cw_accounting_config {
	const struct cw_authors *authors;
	const struct cw_ledger *ledger; /* for its topology */
	const struct cw_hierarchy *hierarchy;
	struct cw_history *history;
	struct cw_intrusions *intrusions; /* is told of each intrusion */

	/* Is given what each owner has lost in each second or so, once its program has begun. */
	void (*on_losses)(void *context, const struct cw_identity *owner,
			  const struct cw_cpuset *cpus, const struct cw_period *losses);
	void *context;
};

/* Returns NULL for want of memory. */
struct cw_accounting *cw_accounting_new(const struct cw_accounting_config *config);
/* Hands all that has been lost until now to the history first. */
void cw_accounting_free(struct cw_accounting **accounting);

/* To be called when a CPU has changed hands, so that each owner has only its own losses. */
void cw_accounting_follow_owners(struct cw_accounting *accounting);

/* Brings the totals up to now, with the time of the intruders that are still running. */
void cw_accounting_refresh(struct cw_accounting *accounting);

/* To be called each second, or more often. */
void cw_accounting_collect(struct cw_accounting *accounting);

/* What has been collected and is not yet in the history, as a list of its records. */
json_t *cw_accounting_open_records(const struct cw_accounting *accounting);

/* How long that CPU's owners have kept it busy. */
uint64_t cw_accounting_busy_ns(const struct cw_accounting *accounting, int cpu);

/* NULL if the container has no account. The result is valid until the meters are next read. */
const struct cw_loss_totals *cw_accounting_totals(const struct cw_accounting *accounting,
						  uint64_t cgroup_id);
