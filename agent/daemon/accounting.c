#include "daemon/accounting.h"

#include <sys/param.h>

#include "base/index.h"
#include "kernel/load.h"
#include "kernel/sources.h"
#include "kernel/threads.h"
#include "policy/ledger.h"
#include "report/account.h"
#include "report/stamp.h"

#define BUSY_WINDOW_NS (300 * CW_SECOND)

struct owner {
	uint64_t cgroup_id;
	TAILQ_ENTRY(owner) link;
	struct cw_account account;
	uint64_t counted_until_ns;
	bool is_starting; /* its runtime was still setting it up when this step began */

	struct cw_period step; /* the losses since `counted_until_ns` */
	struct cw_cpuset cpus; /* the last that it had */
	bool has_cpus;
};

/* As of the last reading. */
struct cpu {
	uint64_t owner_id;
	struct cw_stall_counts counts;
	struct cw_losses losses;
	uint64_t busy_ticks, steal_ticks; /* 0 if they were not read */
	uint64_t busy_ns, steal_ns;       /* since the reading before */
	bool has_load;                    /* both of those readings were made */
	uint64_t intruded_ns;             /* in all, when the load was last read */
	uint64_t used_ns;                 /* the part of `busy_ns` that was not an intruder's */
	uint64_t owners_used_ns;          /* the sum of `used_ns` while the CPU had an owner */
};

struct cw_accounting {
	struct cw_accounting_config config;
	const struct cw_meters *meters;
	TAILQ_HEAD(, owner) owners;
	unsigned int owner_count;
	struct cw_index index;
	bool sees_steal;
	uint64_t load_read_ns;
	uint64_t load_interval_ns; /* between the last two readings of the load */
	uint64_t read_ns;          /* when the meters were last read, which is when a step ends */
	struct cpu cpus[];
};

struct cw_accounting *cw_accounting_new(const struct cw_accounting_config *config)
{
	const struct cw_meters *meters = cw_bpf_meters(config->authors->bpf);
	struct cw_accounting *accounting =
		calloc(1, sizeof(*accounting) + (size_t)meters->count * sizeof(struct cpu));

	if (!accounting)
		return NULL;
	accounting->config = *config;
	accounting->meters = meters;
	TAILQ_INIT(&accounting->owners);
	return accounting;
}

static struct owner *find(const struct cw_accounting *accounting, uint64_t cgroup_id)
{
	return cw_index_find(&accounting->index, cgroup_id, struct owner, cgroup_id);
}

static void write_record(void *history, const json_t *record)
{
	json_auto_t *dated = cw_record_dated(record);

	cw_history_add(history, CW_STREAM_LOSSES, dated);
}

static void mark_unknown(const struct cw_accounting *accounting, bool is_unknown[CW_LOSS_COUNT])
{
	cw_mark_unmeasured(accounting->config.authors->bpf, is_unknown);
	is_unknown[CW_LOSS_HYPERVISOR] = !accounting->sees_steal;
}

static struct owner *add_owner(struct cw_accounting *accounting, uint64_t cgroup_id, uint64_t since)
{
	const struct cw_allocation *allocation =
		cw_allocator_find(accounting->config.authors->allocator, cgroup_id);
	CW_AUTO_FREE struct owner *owner = allocation ? calloc(1, sizeof(*owner)) : NULL;

	if (!owner)
		return NULL;
	owner->cgroup_id = cgroup_id;
	owner->counted_until_ns = since;
	/* Only a pod has a runtime's start. A daemon on the host may be a fork for all its life. */
	owner->is_starting = !allocation->info.runs_on_host;
	owner->account.owner = cw_identity_pack(&allocation->info.identity);
	owner->account.write = write_record;
	owner->account.context = accounting->config.history;
	mark_unknown(accounting, owner->account.totals.is_unknown);
	if (!owner->account.owner || cw_index_add(&accounting->index, &owner->cgroup_id) < 0) {
		free(owner->account.owner);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&accounting->owners, owner, link);
	accounting->owner_count++;
	return CW_TAKE_PTR(owner);
}

static void remove_owner(struct cw_accounting *accounting, struct owner *owner)
{
	cw_account_settle(&owner->account);
	cw_index_remove(&accounting->index, &owner->cgroup_id);
	TAILQ_REMOVE(&accounting->owners, owner, link);
	accounting->owner_count--;
	free(owner->account.owner);
	free(owner);
}

static void lose(struct owner *owner, enum cw_loss loss, uint64_t ns, uint64_t delayed_ns)
{
	owner->step.lost_ns[loss] += ns;
	owner->account.totals.counts.lost_ns[loss] += ns;
	owner->step.delayed_ns[loss] += delayed_ns;
	owner->account.totals.counts.delayed_ns[loss] += delayed_ns;
}

static void charge(struct owner *owner, const struct cpu *now, const struct cpu *then)
{
	struct cw_loss_totals *totals = &owner->account.totals;

	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++)
		lose(owner, loss, now->counts.lost_ns[loss] - then->counts.lost_ns[loss],
		     now->counts.delayed_ns[loss] - then->counts.delayed_ns[loss]);
	for (int i = 0; i < CW_STALL_BUCKETS; i++)
		totals->counts.buckets[i] += now->counts.buckets[i] - then->counts.buckets[i];
	totals->counts.stalled_ns += now->counts.stalled_ns - then->counts.stalled_ns;
	totals->interrupts += now->losses.interrupts - then->losses.interrupts;
	totals->interrupt_ns += now->losses.interrupt_ns - then->losses.interrupt_ns;
}

/* If a CPU has changed owner since the last reading, its losses go to the previous owner. */
static void read_meter(struct cw_accounting *accounting, int id)
{
	const struct cw_meters *meters = accounting->meters;
	struct cpu *cpu = &accounting->cpus[id];
	const struct cpu then = *cpu;
	uint64_t longest = cw_meters_take_longest(meters, id);
	struct owner *owner, *loser;

	cpu->counts = cw_meters_read_stalls(meters, id);
	cpu->losses = cw_meters_read(meters, id);
	cpu->owner_id = meters->each[id].owner_id;
	owner = find(accounting, cpu->owner_id);
	if (cpu->owner_id && !owner)
		owner = add_owner(accounting, cpu->owner_id, meters->each[id].owned_since_ns);
	if (owner && !CW_TAKE(owner->has_cpus, true))
		owner->cpus = (struct cw_cpuset){ 0 };
	if (owner)
		cw_cpuset_add(&owner->cpus, id);
	loser = find(accounting, then.owner_id) ?: owner;
	if (!loser)
		return;
	charge(loser, cpu, &then);
	loser->step.longest_ns = MAX(loser->step.longest_ns, longest);
}

static void take_sample(const void *record, void *context)
{
	const struct cw_sample *sample = record;
	struct cw_accounting *accounting = context;
	const struct cw_allocation *intruder =
		cw_allocator_find(accounting->config.authors->allocator, sample->container_id);
	struct owner *owner = find(accounting, sample->owner_id);

	if ((int)sample->loss < CW_INTRUDER_COUNT)
		cw_intrusions_add(accounting->config.intrusions, sample);
	if (owner)
		cw_period_add_sample(&owner->step, sample,
				     intruder ? &intruder->info.identity : NULL,
				     cw_clock_to_boot(sample->end_ns - sample->length_ns));
}

static void take_source(const struct cw_source_key *key, const struct cw_source_entry *entry,
			void *context)
{
	struct cw_accounting *accounting = context;
	struct owner *owner = find(accounting, key->victim_id);
	CW_AUTO(cw_source_clear) struct cw_source source = { 0 };

	if (!owner)
		return;
	(void)cw_authors_name(accounting->config.authors, key, entry, &source);
	cw_period_add_source(&owner->step, &source);
}

static void read_sources(struct cw_accounting *accounting)
{
	if (accounting->owner_count)
		cw_sources_drain(cw_bpf_object(accounting->config.authors->bpf), false, take_source,
				 accounting);
}

/* Returns how long intruders have run on the CPU since the last call. */
static uint64_t take_intruded_ns(struct cpu *cpu)
{
	uint64_t total = 0;

	for (int by = 0; by < CW_INTRUDER_COUNT; by++)
		total += cpu->counts.lost_ns[by];
	return total - CW_TAKE(cpu->intruded_ns, total);
}

static void read_load(struct cw_accounting *accounting)
{
	uint64_t tick_ns = CW_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
	CW_AUTO_FREE struct cw_load *load = accounting->owner_count ? malloc(sizeof(*load)) : NULL;
	bool is_read = load && cw_load_read(CW_LOAD_PATH, load) == 0;

	accounting->load_interval_ns =
		accounting->read_ns - CW_TAKE(accounting->load_read_ns, accounting->read_ns);
	for (int id = 0; id < accounting->meters->count; id++) {
		struct cpu *cpu = &accounting->cpus[id];
		uint64_t busy = is_read ? load->busy[id] : 0, steal = is_read ? load->steal[id] : 0;
		uint64_t intruded = take_intruded_ns(cpu);
		bool has_both =
			cpu->busy_ticks && busy >= cpu->busy_ticks && steal >= cpu->steal_ticks;

		cpu->busy_ns = has_both ? (busy - cpu->busy_ticks) * tick_ns : 0;
		cpu->steal_ns = has_both ? (steal - cpu->steal_ticks) * tick_ns : 0;
		cpu->has_load = has_both;
		cpu->used_ns = cpu->busy_ns - MIN(cpu->busy_ns, intruded);
		cpu->owners_used_ns += cpu->owner_id ? cpu->used_ns : 0;
		cpu->busy_ticks = busy;
		cpu->steal_ticks = steal;
		accounting->sees_steal |= steal > 0;
	}
}

static void add_load(const struct cw_accounting *accounting, struct owner *owner)
{
	const struct cw_topology *topology = cw_ledger_topology(accounting->config.ledger);
	struct cw_cpuset others = cw_cpuset_minus(&topology->online, &owner->cpus), cores = { 0 };

	cw_cpuset_foreach(cpu, &owner->cpus) {
		/* A virtual CPU has steal time only while it wants to run. */
		lose(owner, CW_LOSS_HYPERVISOR, accounting->cpus[cpu].steal_ns,
		     accounting->cpus[cpu].steal_ns);
		if (cw_cpuset_has(&topology->online, cpu))
			cw_cpuset_add(&cores, topology->cpus[cpu].core);
	}
	cw_cpuset_foreach(cpu, &others)
		if (cpu < accounting->meters->count &&
		    cw_cpuset_has(&cores, topology->cpus[cpu].core))
			owner->step.sibling_ns += accounting->cpus[cpu].busy_ns;
}

/* The ratio is a plain mean for the owner's first BUSY_WINDOW_NS, and then a moving average. */
static void add_busy_time(const struct cw_accounting *accounting, struct owner *owner)
{
	struct cw_loss_totals *totals = &owner->account.totals;
	uint64_t busy = 0, capacity = 0, elapsed = accounting->load_interval_ns;

	cw_cpuset_foreach(cpu, &owner->cpus) {
		busy += accounting->cpus[cpu].used_ns;
		capacity += accounting->cpus[cpu].has_load ? elapsed : 0;
	}
	totals->busy_ns += busy;
	if (!capacity || owner->is_starting)
		return;
	totals->busy_window_ns = MIN(totals->busy_window_ns, BUSY_WINDOW_NS) + elapsed;
	totals->busy_ratio += ((double)busy / (double)capacity - totals->busy_ratio) *
			      (double)elapsed / (double)totals->busy_window_ns;
}

static void finish_step(struct cw_accounting *accounting, struct owner *owner)
{
	struct cw_period *step = &owner->step;
	uint64_t now = accounting->read_ns;

	step->length_ns = now - MIN(now, owner->counted_until_ns);
	step->until_ns = cw_clock_to_boot(now);
	step->longest_time_ns = step->longest_ns ? step->until_ns - step->length_ns / 2 : 0;
	mark_unknown(accounting, step->is_unknown);
	mark_unknown(accounting, owner->account.totals.is_unknown);
	cw_account_add(&owner->account, step, &owner->cpus, accounting->owner_count, now);
	if (!owner->is_starting)
		accounting->config.on_losses(accounting->config.context,
					     CW_UNPACKED(owner->account.owner), &owner->cpus, step);
	cw_period_clear(step);
	owner->counted_until_ns = now;
}

/* If an owner is renamed, its losses so far are recorded under the old name. */
static void follow_name(struct cw_accounting *accounting, struct owner *owner)
{
	const struct cw_allocation *allocation =
		cw_allocator_find(accounting->config.authors->allocator, owner->cgroup_id);
	char *name;

	if (!allocation || cw_identity_is_same_owner(&allocation->info.identity,
						     CW_UNPACKED(owner->account.owner)))
		return;
	name = cw_identity_pack(&allocation->info.identity);
	if (!name)
		return;
	read_sources(accounting);
	finish_step(accounting, owner);
	cw_account_settle(&owner->account);
	free(CW_TAKE(owner->account.owner, name));
}

void cw_accounting_follow_owners(struct cw_accounting *accounting)
{
	struct cw_probes *probes = cw_bpf_probes(accounting->config.authors->bpf);

	/* Opening perf events interrupts a CPU, so do it before the CPU's new owner starts. */
	if (probes)
		cw_probes_follow_owners(probes, accounting->meters);
	cw_tailq_foreach_safe(owner, &accounting->owners, link)
		owner->has_cpus = false;
	accounting->read_ns = cw_now();
	for (int cpu = 0; cpu < accounting->meters->count; cpu++)
		read_meter(accounting, cpu);
	while (cw_bpf_ring_read(accounting->config.authors->bpf, CW_RING_SAMPLES, take_sample,
				accounting))
		continue;
	cw_tailq_foreach_safe(owner, &accounting->owners, link) {
		if (owner->has_cpus) {
			follow_name(accounting, owner);
			continue;
		}
		read_sources(accounting);
		finish_step(accounting, owner);
		remove_owner(accounting, owner);
	}
}

void cw_accounting_refresh(struct cw_accounting *accounting)
{
	cw_meters_flush(accounting->meters);
	cw_accounting_follow_owners(accounting);
}

static bool has_begun(const struct cw_accounting *accounting, const struct owner *owner)
{
	const struct cw_allocation *allocation =
		cw_allocator_find(accounting->config.authors->allocator, owner->cgroup_id);

	return allocation &&
	       cw_program_has_begun(accounting->config.hierarchy, allocation->info.cgroup);
}

void cw_accounting_collect(struct cw_accounting *accounting)
{
	struct cw_probes *probes = cw_bpf_probes(accounting->config.authors->bpf);
	int64_t smis = probes ? cw_probes_take_smis(probes) : -1;
	struct owner *owner;

	cw_accounting_refresh(accounting);
	read_sources(accounting);
	read_load(accounting);
	TAILQ_FOREACH(owner, &accounting->owners, link) {
		add_load(accounting, owner);
		add_busy_time(accounting, owner);
		owner->step.counts_smis = smis >= 0;
		owner->step.smis = (uint64_t)MAX(smis, 0);
		finish_step(accounting, owner);
		owner->is_starting = owner->is_starting && !has_begun(accounting, owner);
	}
}

json_t *cw_accounting_open_records(const struct cw_accounting *accounting)
{
	json_t *records = json_array();
	const struct owner *owner;

	TAILQ_FOREACH(owner, &accounting->owners, link) {
		json_auto_t *record = cw_account_open_record(&owner->account);

		if (record)
			(void)json_array_append_new(records, cw_record_dated(record));
	}
	return records;
}

void cw_accounting_free(struct cw_accounting **accounting)
{
	if (!*accounting)
		return;
	cw_accounting_collect(*accounting);
	cw_tailq_foreach_safe(owner, &(*accounting)->owners, link)
		remove_owner(*accounting, owner);
	cw_free(accounting);
}

uint64_t cw_accounting_busy_ns(const struct cw_accounting *accounting, int cpu)
{
	return cpu < accounting->meters->count ? accounting->cpus[cpu].owners_used_ns : 0;
}

const struct cw_loss_totals *cw_accounting_totals(const struct cw_accounting *accounting,
						  uint64_t cgroup_id)
{
	const struct owner *owner = find(accounting, cgroup_id);

	return owner ? &owner->account.totals : NULL;
}
