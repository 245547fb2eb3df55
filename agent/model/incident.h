/* Something that happened to a container, which its owner should hear of. */
#pragma once

#include <sys/types.h>

#include "base/cpuset.h"
#include "cpuwarden/abi.h"
#include "model/identity.h"

/* A new kind needs a name here, and a row in cw_kinds. */
enum cw_kind {
	CW_KIND_DRIFT,
	CW_KIND_RESERVED_CPU,
	CW_KIND_FOREIGN_CPU,
	CW_KIND_ESCAPE,
	CW_VIOLATION_KINDS, /* the kinds before this are counted as violations */
	CW_KIND_CONFLICT = CW_VIOLATION_KINDS,
	CW_KIND_REFUSAL,
	CW_KIND_RESERVED_REQUEST,
	CW_KIND_SHORT,
	CW_KIND_OVERRIDE,
	CW_KIND_NO_PARTITION,
	CW_KIND_TUNING_REFUSAL,
	CW_KIND_BAD_SETTINGS,
	CW_KIND_OBSERVING,
	CW_KIND_UNSHIELDED,
	CW_KIND_SHARING,
	CW_KIND_PLACEMENT,
	CW_KIND_LATE_PLACEMENT,
	CW_KIND_CHANGE,
	CW_KIND_RELEASE,
	CW_KIND_UNMANAGED,
	CW_KIND_INTRUSION,
	CW_KIND_COUNT,
};

/* Each topic has its own log rate limit, so that a flood in one does not hide the others. */
enum cw_topic {
	CW_TOPIC_VIOLATIONS,
	CW_TOPIC_INTRUSIONS,
	CW_TOPIC_ROUTINE, /* nothing is wrong */
	CW_TOPIC_OTHER,
	CW_TOPIC_COUNT,
};

struct cw_kind_info {
	const char *name;
	const char *message;      /* report/incident.c fills in each {word} */
	const char *event_reason; /* of its Kubernetes Event; NULL for none */
	enum cw_topic topic;
	bool is_assignment; /* the container gets the CPUs `wanted` in place of the CPUs `found` */
	bool is_nodes;      /* it is about the node, and not about a container */
	bool has_writer;
	bool has_intruder; /* a thread or a cpuset may have reached someone else's CPUs */
};

extern const struct cw_kind_info cw_kinds[CW_KIND_COUNT];

enum cw_outcome {
	CW_OUTCOME_REPORTED, /* not repaired, for the reason in `detail` */
	CW_OUTCOME_REPAIRED,
	CW_OUTCOME_FAILED,
};

struct cw_incident {
	enum cw_kind kind;
	enum cw_outcome outcome;
	uint64_t noticed_ns;
	uint64_t duration_ns;         /* from `noticed_ns` to the outcome */
	struct cw_identity container; /* whose cpuset or thread it was; empty if none is known */
	struct cw_identity victim;    /* whose exclusive CPUs were at stake, if anyone's */
	enum cw_intruder intruder;
	struct cw_cpuset found; /* the cpuset, or the thread's affinity */
	struct cw_cpuset wanted;
	int cpu; /* where the thread ran; -1 if it was only allowed on a wrong CPU */
	pid_t pid;
	pid_t tid;
	char command[CW_ABI_COMMAND_SIZE];
	pid_t writer;           /* 0 if unknown */
	uint64_t written_by_ns; /* a time by which `writer` had made its write */
	char difference[256];   /* what was wrong, for drift of anything but the cpuset */
	char detail[400];
};

static inline const char *cw_kind_name(enum cw_kind kind)
{
	return cw_kinds[kind].name;
}

const char *cw_intruder_name(enum cw_intruder intruder);

void cw_incident_set_reported(struct cw_incident *incident, const char *reason);
