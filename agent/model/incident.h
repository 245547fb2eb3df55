/* What the enforcer has to tell. It writes these to a pipe, and never waits for the reader. */
#pragma once

#include "cpuwarden/abi.h"
#include "source/event.h"

enum cw_kind {
	CW_KIND_DRIFT,
	CW_KIND_RESERVED_CPU,
	CW_KIND_FOREIGN_CPU,
	CW_KIND_ESCAPE,
	CW_VIOLATION_KINDS,
	/* Not violations, but of as much interest to a pod's owner. */
	CW_KIND_CONFLICT = CW_VIOLATION_KINDS,
	CW_KIND_REFUSAL,
	CW_KIND_RESERVED_REQUEST,
	CW_KIND_SHORT,
	CW_KIND_INTRUSION,
};

enum cw_outcome {
	CW_OUTCOME_REPAIRED,
	CW_OUTCOME_REPORTED, /* and left as it is, for the reason in `detail` */
	CW_OUTCOME_FAILED,
};

struct cw_incident {
	enum cw_kind kind;
	enum cw_outcome outcome;
	uint64_t noticed_ns;
	uint64_t duration_ns;         /* from then to the outcome */
	struct cw_identity container; /* whose cpuset or thread it was; empty if none is known */
	struct cw_identity victim;    /* whose exclusive CPUs were at stake, if anyone's */
	enum cw_intruder intruder;
	struct cw_cpuset found; /* the cpuset, or the thread's affinity */
	struct cw_cpuset wanted;
	int cpu; /* where the thread ran; -1 if it had only been able to */
	pid_t pid;
	pid_t tid;
	char command[CW_ABI_COMMAND_SIZE];
	pid_t writer; /* 0 if unknown */
	char detail[400];
};

const char *cw_kind_name(enum cw_kind kind);
const char *cw_intruder_name(enum cw_intruder intruder);
