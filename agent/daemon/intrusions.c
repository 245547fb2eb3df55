#include "daemon/intrusions.h"

#include <string.h>

#include "base/clock.h"

#define REPORT_BURST 3
#define REPORT_INTERVAL_NS (60 * CW_SECOND)

struct pending {
	struct cw_stint longest; /* of those not yet reported */
	uint64_t reported_ns;    /* the length of the last that was */
	struct cw_rate rate;
};

struct cw_intrusions {
	struct cw_intrusions_config config;
	bool host_has_intruded;
	/* By class too, or the kernel's routine work would keep the others waiting. */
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

static void keep_if_longest(const void *record, void *context)
{
	const struct cw_stint *stint = record;
	struct cw_intrusions *intrusions = context;
	struct pending *pending = &intrusions->cpus[stint->cpu][stint->intruder];

	intrusions->host_has_intruded |= stint->intruder == CW_INTRUDER_HOST;
	/* A new owner is not to wait for what the last one suffered. */
	if (stint->owner_id != pending->longest.owner_id)
		*pending = (struct pending){ 0 };
	if (stint->length_ns > pending->longest.length_ns)
		pending->longest = *stint;
}

static void report(const struct cw_intrusions_config *config, const struct cw_stint *stint)
{
	struct cw_incident incident = {
		.kind = CW_KIND_INTRUSION,
		.outcome = CW_OUTCOME_REPORTED,
		.noticed_ns = stint->end_ns - stint->length_ns,
		.duration_ns = stint->length_ns,
		.intruder = stint->intruder,
		.cpu = (int)stint->cpu,
		.pid = (pid_t)stint->pid,
		.tid = (pid_t)stint->tid,
	};

	memcpy(incident.command, stint->command, sizeof(incident.command) - 1);
	if (stint->container_id)
		(void)config->identify(config->context, stint->container_id, &incident.container);
	if (config->identify(config->context, stint->owner_id, &incident.victim))
		config->report(config->context, &incident);
}

static void report_if_due(const struct cw_intrusions_config *config, struct pending *pending)
{
	if (!pending->longest.length_ns)
		return;
	/* Routine waits its turn; what is much worse does not. */
	if (!cw_rate_allows(&pending->rate, cw_now(), REPORT_INTERVAL_NS, REPORT_BURST) &&
	    pending->longest.length_ns < 2 * pending->reported_ns)
		return;
	report(config, &pending->longest);
	pending->reported_ns = CW_TAKE(pending->longest.length_ns, 0);
}

bool cw_intrusions_collect(struct cw_intrusions *intrusions)
{
	const struct cw_meters *meters = cw_bpf_meters(intrusions->config.bpf);

	cw_meters_settle(meters);
	while (cw_bpf_ring_read(intrusions->config.bpf, CW_RING_STINTS, keep_if_longest,
				intrusions))
		continue;
	for (int cpu = 0; cpu < meters->count; cpu++)
		for (int intruder = 0; intruder < CW_INTRUDER_COUNT; intruder++)
			report_if_due(&intrusions->config, &intrusions->cpus[cpu][intruder]);
	return CW_TAKE(intrusions->host_has_intruded, false);
}
