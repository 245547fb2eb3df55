/* The status of a CPUNode. deploy/base/cpunode.yaml describes each field. */
#pragma once

#include "model/subject.h"
#include "policy/topology.h"
#include "report/status.h"

/* The most bytes that the list of containers may have. The other fields have under 32 KiB. */
#define CW_CPUNODE_CONTAINERS_SIZE (64 * 1024)

struct cw_health {
	const char *word, *message; /* both NULL if all is well */
	bool is_minor;              /* a container that is not placed matters more */
};

struct cw_cpunode_input {
	const struct cw_snapshot *snapshot;
	const struct cw_subjects *subjects; /* with their conditions */
	const struct cw_topology *topology;
	const struct cw_explainer *explainer;
	const char *step;
	bool is_rehearsal;       /* the agent only observes, so nobody really owns CPUs */
	struct cw_health health; /* of the agent itself */
	json_t *stalls;          /* the longest first */
};

/* Returns NULL for want of memory. */
json_t *cw_cpunode_status(const struct cw_cpunode_input *input);

/*
 * Whether the status has changed enough to be written. A small change of load does not count. Nor
 * does a change of the numbers in a message, such as the process id of an intruder.
 */
bool cw_cpunode_differs(const json_t *before, const json_t *now);

/* A text as the schema takes it, which is short and printable. NULL if it is empty. */
json_t *cw_cpunode_text(const char *text);
/* From CLOCK_REALTIME, to the second. */
json_t *cw_cpunode_time(uint64_t ns);
