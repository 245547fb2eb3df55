#include "daemon/sharers.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/index.h"
#include "base/json.h"
#include "kernel/sources.h"
#include "report/account.h"

/* A sharer's ratio is an average over about this long. */
#define RECENT_NS (60 * CW_SECOND)
#define LEAST_RATIO 1e-4

/* Exists only for a container that has waited recently. */
struct sharer {
	uint64_t cgroup_id;
	TAILQ_ENTRY(sharer) link;
	struct cw_account account;
	struct cw_period step;
	double ratio;
};

struct cw_sharers {
	struct cw_sharers_config config;
	TAILQ_HEAD(, sharer) list;
	unsigned int count;
	struct cw_index index;
	struct cw_rate rate;
	struct cw_cpuset pool; /* as last written to the history */
	uint64_t began_ns, read_ns;
	uint64_t delayed_ns[CW_CAUSE_COUNT];
};

static const struct cw_cpuset no_cpus;

struct cw_sharers *cw_sharers_new(const struct cw_sharers_config *config)
{
	struct cw_sharers *sharers = calloc(1, sizeof(*sharers));

	if (!sharers)
		return NULL;
	sharers->config = *config;
	sharers->began_ns = sharers->read_ns = cw_now();
	TAILQ_INIT(&sharers->list);
	return sharers;
}

static void write_record(void *history, const json_t *record)
{
	json_auto_t *dated = cw_record_dated(record);

	cw_history_add(history, CW_STREAM_WAITS, dated);
}

static bool shares(const struct cw_sharers *sharers, const struct cw_allocation *container)
{
	return container && !container->info.is_auxiliary &&
	       (sharers->config.is_rehearsal || !cw_target_is_owner(&container->target));
}

static struct sharer *find(const struct cw_sharers *sharers, uint64_t cgroup_id)
{
	return cw_index_find(&sharers->index, cgroup_id, struct sharer, cgroup_id);
}

static struct sharer *add_sharer(struct cw_sharers *sharers, uint64_t cgroup_id)
{
	const struct cw_allocation *container =
		cw_allocator_find(sharers->config.authors->allocator, cgroup_id);
	CW_AUTO_FREE struct sharer *sharer =
		shares(sharers, container) ? calloc(1, sizeof(*sharer)) : NULL;

	if (!sharer)
		return NULL;
	sharer->cgroup_id = cgroup_id;
	sharer->account.owner = cw_identity_pack(&container->info.identity);
	sharer->account.write = write_record;
	sharer->account.context = sharers->config.history;
	sharer->account.common_rate = &sharers->rate;
	if (!sharer->account.owner || cw_index_add(&sharers->index, &sharer->cgroup_id) < 0) {
		free(sharer->account.owner);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&sharers->list, sharer, link);
	sharers->count++;
	return CW_TAKE_PTR(sharer);
}

static void remove_sharer(struct cw_sharers *sharers, struct sharer *sharer)
{
	/* A period without a wait has no source, and is not worth a record. */
	if (sharer->account.open.sources.count)
		cw_account_settle(&sharer->account);
	cw_period_clear(&sharer->account.open);
	cw_index_remove(&sharers->index, &sharer->cgroup_id);
	TAILQ_REMOVE(&sharers->list, sharer, link);
	sharers->count--;
	free(sharer->account.owner);
	free(sharer);
}

static void take_source(const struct cw_source_key *key, const struct cw_source_entry *entry,
			void *context)
{
	struct cw_sharers *sharers = context;
	struct sharer *sharer =
		find(sharers, key->victim_id) ?: add_sharer(sharers, key->victim_id);
	CW_AUTO(cw_source_clear) struct cw_source source = { 0 };
	uint64_t author_id;

	if (!sharer)
		return;
	author_id = cw_authors_name(sharers->config.authors, key, entry, &source);
	if (source.loss == CW_LOSS_HOST && author_id)
		source.loss = author_id == key->victim_id ? CW_LOSS_OWN_THREADS : CW_LOSS_CONTAINER;
	sharer->step.shares = true;
	sharer->step.lost_ns[source.loss] += source.lost_ns;
	sharer->step.longest_ns = MAX(sharer->step.longest_ns, entry->longest_ns);
	sharers->delayed_ns[cw_loss_kinds[source.loss].cause] += source.lost_ns;
	cw_period_add_source(&sharer->step, &source);
}

/* What every sharer's period from `since` until the last reading has in common. */
static struct cw_period empty_period(const struct cw_sharers *sharers, uint64_t since)
{
	struct cw_period period = { sharers->read_ns - since, cw_clock_to_boot(sharers->read_ns),
				    .shares = true };

	cw_mark_unmeasured(sharers->config.authors->bpf, period.is_unknown);
	period.is_unknown[CW_LOSS_CONTAINER] = period.is_unknown[CW_LOSS_HOST] =
		period.is_unknown[CW_LOSS_KERNEL] = period.is_unknown[CW_LOSS_OWN_THREADS];
	return period;
}

static void finish_step(struct cw_sharers *sharers, struct sharer *sharer,
			const struct cw_period *empty)
{
	double weight = -expm1(-(double)empty->length_ns / RECENT_NS);
	struct cw_period *step = &sharer->step;
	uint64_t waited_ns = 0;

	cw_period_extend(step, empty);
	step->longest_time_ns = step->longest_ns ? step->until_ns - step->length_ns / 2 : 0;
	/* A sharer loses time only by waiting. */
	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++)
		waited_ns += step->delayed_ns[loss] = step->lost_ns[loss];
	sharer->ratio += weight * ((double)waited_ns / (double)step->length_ns - sharer->ratio);
	if (waited_ns || sharer->account.open.length_ns)
		cw_account_add(&sharer->account, step, &no_cpus, sharers->count, sharers->read_ns);
	cw_period_clear(step);
}

void cw_sharers_follow_pool(struct cw_sharers *sharers)
{
	const struct cw_allocator *allocator = sharers->config.authors->allocator;
	const struct cw_cpuset *pool = &cw_allocator_pools(allocator)->shared;
	json_auto_t *record = NULL;

	if (sharers->config.is_rehearsal || !cw_allocator_is_synced(allocator) ||
	    cw_cpuset_equal(pool, &sharers->pool))
		return;
	if (!cw_cpuset_is_empty(&sharers->pool)) {
		if (!cw_account_may_write(&sharers->rate, cw_now()))
			return;
		record = json_pack("{so so so}", "until",
				   cw_record_time(cw_clock_read(CLOCK_BOOTTIME)), "pool",
				   cw_json_from_cpuset(pool), "before",
				   cw_json_from_cpuset(&sharers->pool));
		write_record(sharers->config.history, record);
	}
	sharers->pool = *pool;
}

void cw_sharers_collect(struct cw_sharers *sharers)
{
	const struct cw_authors *authors = sharers->config.authors;
	uint64_t since = CW_TAKE(sharers->read_ns, MAX(cw_now(), sharers->read_ns + 1));
	const struct cw_period empty = empty_period(sharers, since);

	cw_sharers_follow_pool(sharers);
	if (sharers->count || cw_allocator_next(authors->allocator, NULL))
		cw_sources_drain(cw_bpf_object(authors->bpf), true, take_source, sharers);
	cw_tailq_foreach_safe(sharer, &sharers->list, link) {
		const struct cw_allocation *container =
			cw_allocator_find(authors->allocator, sharer->cgroup_id);

		finish_step(sharers, sharer, &empty);
		if (!shares(sharers, container) ||
		    !cw_identity_is_same_owner(&container->info.identity,
					       CW_UNPACKED(sharer->account.owner)) ||
		    (sharer->ratio < LEAST_RATIO && !sharer->account.open.sources.count))
			remove_sharer(sharers, sharer);
	}
}

void cw_sharers_free(struct cw_sharers **sharers)
{
	if (!*sharers)
		return;
	cw_sharers_collect(*sharers);
	cw_tailq_foreach_safe(sharer, &(*sharers)->list, link) {
		cw_history_wait_for_room((*sharers)->config.history, CW_STREAM_WAITS);
		remove_sharer(*sharers, sharer);
	}
	cw_free(sharers);
}

json_t *cw_sharers_open_records(const struct cw_sharers *sharers, const char *name)
{
	const struct cw_period empty = empty_period(sharers, sharers->began_ns);
	json_t *records = json_array();

	for (const struct cw_allocation *each = NULL;
	     (each = cw_allocator_next(sharers->config.authors->allocator, each));) {
		const struct sharer *sharer = find(sharers, each->target.cgroup_id);
		json_auto_t *record = NULL;

		if (!shares(sharers, each) || !cw_identity_answers_to(&each->info.identity, name))
			continue;
		/*
		 * A sharer that has never waited gets an empty record, so that `why` can answer for
		 * it.
		 */
		record = cw_period_to_json(&empty, &each->info.identity, &no_cpus);
		if (sharer && sharer->account.open.length_ns) {
			json_auto_t *open = cw_account_open_record(&sharer->account);

			(void)json_array_append_new(records, cw_record_dated(open));
		}
		(void)json_array_append_new(records, cw_record_dated(record));
	}
	return records;
}

/* Keeps the list in order. A restarted container is in it once, though it may have two cgroups. */
static void rank(struct cw_sharers_totals *totals, const struct sharer *sharer)
{
	const struct cw_identity *identity = CW_UNPACKED(sharer->account.owner);
	size_t place = 0;

	for (size_t i = 0; i < totals->count; i++) {
		if (cw_identity_has_same_names(&totals->worst[i].identity, identity))
			return;
		place += totals->worst[i].ratio >= sharer->ratio;
	}
	if (place == CW_WORST_SHARERS)
		return;
	totals->count = MIN(totals->count + 1, CW_WORST_SHARERS);
	memmove(&totals->worst[place + 1], &totals->worst[place],
		(totals->count - place - 1) * sizeof(*totals->worst));
	totals->worst[place].identity = *identity;
	totals->worst[place].ratio = sharer->ratio;
}

struct cw_sharers_totals cw_sharers_totals(const struct cw_sharers *sharers)
{
	struct cw_sharers_totals totals = { 0 };
	const struct sharer *sharer;

	memcpy(totals.delayed_ns, sharers->delayed_ns, sizeof(totals.delayed_ns));
	TAILQ_FOREACH(sharer, &sharers->list, link)
		if (sharer->ratio >= LEAST_RATIO)
			rank(&totals, sharer);
	return totals;
}
