#include "report/account.h"

#include <math.h>
#include <sys/param.h>

#define MINUTE_NS (60 * CW_SECOND)

/* One record per interval for the whole node. At up to 2,000 bytes each, that is 58 MB a day. */
#define RECORD_INTERVAL_NS (3 * CW_SECOND)
#define RECORD_BURST 60
#define COMMON_BURST 256

/* A loss's rate has changed if a step is off by more than this, and by more than a quarter. */
#define LEAST_CHANGE_NS (2 * CW_MILLISECOND)
/*
 * The kernel counts steal time and siblings' busy time in clock ticks, so a steady rate looks
 * uneven.
 */
#define LEAST_COARSE_CHANGE_NS (25 * CW_MILLISECOND)
/* A period that has lost this much is written early, so that a crash cannot lose the record. */
#define MUCH_NS (10 * CW_MILLISECOND)

static bool is_off(uint64_t so_far, uint64_t in_step, double share, uint64_t least)
{
	double expected = (double)so_far * share;

	return fabs((double)in_step - expected) > MAX((double)least, expected / 4);
}

static bool changes_rate(const struct cw_period *open, const struct cw_period *step)
{
	double share = (double)step->length_ns / (double)open->length_ns;

	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++)
		if (is_off(open->lost_ns[loss], step->lost_ns[loss], share,
			   loss == CW_LOSS_HYPERVISOR ? LEAST_COARSE_CHANGE_NS : LEAST_CHANGE_NS))
			return true;
	return is_off(open->sibling_ns, step->sibling_ns, share, 4 * LEAST_COARSE_CHANGE_NS);
}

static bool is_ripe(const struct cw_period *open)
{
	/*
	 * The loss must also be at least 1% of the period, or the tick alone would fill the
	 * history.
	 */
	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++)
		if (open->lost_ns[loss] >= MAX(MUCH_NS, open->length_ns / 100))
			return true;
	return open->length_ns >= MINUTE_NS || open->longest_ns >= MUCH_NS;
}

static void note_longest(struct cw_account *account, const struct cw_period *step, uint64_t now)
{
	struct cw_loss_totals *totals = &account->totals;
	uint64_t minute = now / MINUTE_NS;
	__typeof__(account->recent[0]) *slot = &account->recent[minute % CW_RECENT_MINUTES];

	slot->longest_ns = MAX(step->longest_ns, slot->minute == minute ? slot->longest_ns : 0);
	slot->minute = minute;
	totals->longest_ns = 0;
	for (int i = 0; i < CW_RECENT_MINUTES; i++)
		if (minute - account->recent[i].minute < CW_RECENT_MINUTES)
			totals->longest_ns = MAX(totals->longest_ns, account->recent[i].longest_ns);
}

bool cw_account_may_write(struct cw_rate *common_rate, uint64_t now)
{
	return cw_rate_allows(common_rate, now, RECORD_INTERVAL_NS, COMMON_BURST);
}

static bool has_room(struct cw_account *account, unsigned int owners, unsigned int burst,
		     uint64_t now)
{
	return cw_rate_allows(&account->rate, now, owners * RECORD_INTERVAL_NS, burst) &&
	       (!account->common_rate || cw_account_may_write(account->common_rate, now));
}

void cw_account_add(struct cw_account *account, const struct cw_period *step,
		    const struct cw_cpuset *cpus, unsigned int owners, uint64_t now)
{
	note_longest(account, step, now);
	if (account->open.length_ns &&
	    (!cw_cpuset_equal(cpus, &account->cpus) ||
	     (changes_rate(&account->open, step) && has_room(account, owners, RECORD_BURST, now))))
		cw_account_settle(account);
	account->cpus = *cpus;
	cw_period_extend(&account->open, step);
	/* Half of the rate limit's burst is kept for the records that a change of rate causes. */
	if (is_ripe(&account->open) && has_room(account, owners, RECORD_BURST / 2, now))
		cw_account_settle(account);
}

json_t *cw_account_open_record(const struct cw_account *account)
{
	if (account->open.length_ns < CW_MICROSECOND)
		return NULL;
	return cw_period_to_json(&account->open, CW_UNPACKED(account->owner), &account->cpus);
}

void cw_account_settle(struct cw_account *account)
{
	json_auto_t *record = cw_account_open_record(account);

	if (record)
		account->write(account->context, record);
	cw_period_clear(&account->open);
}
