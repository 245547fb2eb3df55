#include "daemon/intrusions.h"

#include <string.h>

#include "base/clock.h"

#define REPORT_BURST 3
#define REPORT_INTERVAL_NS (60 * CW_SECOND)

struct pending {
	struct cw_sample longest; /* of those not yet reported */
	uint64_t reported_ns;     /* the length of the last that was */
	struct cw_rate rate;
};

struct cw_intrusions {
	struct cw_intrusions_config config;
	bool host_has_intruded;
	/*
	 * Kept per class of intruder too, so that routine kernel work cannot use up the rate limit.
	 */
	struct pending cpus[][CW_INTRUDER_COUNT];
};

struct cw_intrusions *cw_intrusions_new(const struct cw_intrusions_config *config)
{
	size_t count = (size_t)cw_bpf_meters(config->bpf)->count;
	struct cw_intrusions *intrusions =
		calloc(1, sizeof(*intrusions) + count * sizeof(intrusions->cpus[0]));

	if (intrusions)
		intrusions->config = *config;
	return intrusions;
}

void cw_intrusions_add(struct cw_intrusions *intrusions, const struct cw_sample *intrusion)
{
	struct pending *pending = &intrusions->cpus[intrusion->cpu][intrusion->loss];

	intrusions->host_has_intruded |= intrusion->loss == CW_LOSS_HOST;
	/* A new owner starts with a fresh rate limit. */
	if (intrusion->owner_id != pending->longest.owner_id)
		*pending = (struct pending){ 0 };
	if (intrusion->length_ns > pending->longest.length_ns)
		pending->longest = *intrusion;
}

static void report(const struct cw_intrusions_config *config, const struct cw_sample *intrusion)
{
	const struct cw_allocation *victim =
		cw_allocator_find(config->allocator, intrusion->owner_id);
	const struct cw_allocation *intruder =
		cw_allocator_find(config->allocator, intrusion->container_id);
	struct cw_incident incident = {
		.kind = CW_KIND_INTRUSION,
		.outcome = CW_OUTCOME_REPORTED,
		.noticed_ns = intrusion->end_ns - intrusion->length_ns,
		.duration_ns = intrusion->length_ns,
		.intruder = (enum cw_intruder)intrusion->loss,
		.cpu = (int)intrusion->cpu,
		.pid = (pid_t)intrusion->pid,
		.tid = (pid_t)intrusion->tid,
	};

	memcpy(incident.command, intrusion->command, sizeof(incident.command) - 1);
	if (!victim)
		return;
	incident.victim = victim->info.identity;
	if (intruder)
		incident.container = intruder->info.identity;
	config->report(config->context, &incident);
}

static void report_if_due(const struct cw_intrusions_config *config, struct pending *pending)
{
	if (!pending->longest.length_ns)
		return;
	/* An intrusion that is twice as long as the last one reported bypasses the rate limit. */
	if (!cw_rate_allows(&pending->rate, cw_now(), REPORT_INTERVAL_NS, REPORT_BURST) &&
	    pending->longest.length_ns < 2 * pending->reported_ns)
		return;
	report(config, &pending->longest);
	pending->reported_ns = CW_TAKE(pending->longest.length_ns, 0);
}

void cw_intrusions_report(struct cw_intrusions *intrusions)
{
	const struct cw_meters *meters = cw_bpf_meters(intrusions->config.bpf);

	for (int cpu = 0; cpu < meters->count; cpu++)
		for (int intruder = 0; intruder < CW_INTRUDER_COUNT; intruder++)
			report_if_due(&intrusions->config, &intrusions->cpus[cpu][intruder]);
}

bool cw_intrusions_take_host(struct cw_intrusions *intrusions)
{
	return CW_TAKE(intrusions->host_has_intruded, false);
}
