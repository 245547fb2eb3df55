/*
 * One container's losses over time, cut into periods for the history. A period ends when the rate
 * of some loss changes, so that the losses in any part of a period can be prorated.
 */
#pragma once

#include "base/clock.h"
#include "report/period.h"

/* The longest stall is reported over this many minutes, including the current one. */
#define CW_RECENT_MINUTES 6

struct cw_account {
	/* Set these, and zero the rest. */
	char *owner; /* a packed identity, which the account's holder frees */
	void (*write)(void *context, const json_t *record);
	void *context;
	struct cw_rate *common_rate; /* bounds the records of many accounts together; may be NULL */

	struct cw_cpuset cpus;
	struct cw_period open;
	struct cw_rate rate;
	struct cw_loss_totals totals; /* only the longest stall is kept here; the caller counts */
	struct {
		uint64_t minute;
		uint64_t longest_ns;
	} recent[CW_RECENT_MINUTES];
};

/*
 * Adds what the container has lost on `cpus` since the last call. `owners` is the number of
 * accounts that share the history's rate limit. `now` is CLOCK_MONOTONIC.
 */
void cw_account_add(struct cw_account *account, const struct cw_period *step,
		    const struct cw_cpuset *cpus, unsigned int owners, uint64_t now);

/* Takes one record from a `common_rate`, if it has any left. */
bool cw_account_may_write(struct cw_rate *common_rate, uint64_t now);

/* The period that is open, as it would be written now; NULL if there is none. */
json_t *cw_account_open_record(const struct cw_account *account);

/* Writes the period that is open, if any. Nothing is then left to free. */
void cw_account_settle(struct cw_account *account);
