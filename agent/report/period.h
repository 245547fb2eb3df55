/* What a container lost over a period: the sums in memory, and their record in the history. */
#pragma once

#include <jansson.h>

#include "base/cpuset.h"
#include "model/identity.h"
#include "report/sources.h"
#include "report/stamp.h"

/* { 0 } is empty. Times are CLOCK_BOOTTIME in the agent, and CLOCK_REALTIME in the history. */
struct cw_period {
	uint64_t length_ns;
	uint64_t until_ns;
	__u64 lost_ns[CW_LOSS_COUNT];
	__u64 delayed_ns[CW_LOSS_COUNT]; /* the part for which one of its threads waited */
	bool is_unknown[CW_LOSS_COUNT];
	bool lacks_delays; /* the record does not separate delay from lost time */
	bool shares;       /* it had no CPUs of its own */
	bool counts_smis;
	uint64_t smis;
	uint64_t sibling_ns; /* how long others kept the SMT siblings of its CPUs busy */
	uint64_t longest_ns; /* of its stalls */
	uint64_t longest_time_ns;
	json_t *samples; /* the longest of each loss, by its name; or NULL */
	struct cw_source_list sources;
};

void cw_period_clear(struct cw_period *period);

/* `container` is the intruder's, or NULL. */
void cw_period_add_sample(struct cw_period *period, const struct cw_sample *sample,
			  const struct cw_identity *container, uint64_t time_ns);

void cw_period_add_source(struct cw_period *period, const struct cw_source *source);

void cw_period_extend(struct cw_period *period, const struct cw_period *next);

/* Returns NULL for want of memory. docs/dev/formats.md has the format. */
json_t *cw_period_to_json(const struct cw_period *period, const struct cw_identity *owner,
			  const struct cw_cpuset *cpus);

/* Returns false if it is no such record. The period is to be cleared either way. */
bool cw_period_from_json(const json_t *record, struct cw_period *period);
