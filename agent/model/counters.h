/* A copy of the enforcer's state, for the other thread to render at its leisure. */
#pragma once

#include "model/incident.h"

/* Bucket i counts what took at most 2^i times the first bound; the last has no bound. */
#define CW_HISTOGRAM_BUCKETS 20
#define CW_HISTOGRAM_FIRST_BOUND_NS 10000

struct cw_histogram {
	uint64_t buckets[CW_HISTOGRAM_BUCKETS];
	uint64_t sum_ns;
};

struct cw_counters {
	uint64_t violations[CW_VIOLATION_KINDS];
	uint64_t repairs[CW_VIOLATION_KINDS];
	struct cw_histogram repair_latency[CW_VIOLATION_KINDS];
	struct cw_histogram placement_delay;
	uint64_t cpuset_writes;
	uint64_t write_errors;
	uint64_t sweeps;
	uint64_t pinning_requests;
	uint64_t pinning_errors;
	uint64_t incidents_dropped;
	uint64_t writes_dropped;
};

enum cw_placement {
	CW_PLACEMENT_SHARED,
	CW_PLACEMENT_EXCLUSIVE,
	CW_PLACEMENT_UNPLACED, /* shares, though it asked for CPUs of its own */
	CW_PLACEMENT_UNIDENTIFIED,
	CW_PLACEMENT_COUNT,
};

struct cw_container_view {
	struct cw_identity identity;
	enum cw_qos qos;
	enum cw_placement placement;
	struct cw_cpuset cpus;
	int missing_cpus;        /* of an exclusive one; they went offline */
	struct cw_losses losses; /* on CPUs that were exclusively its own */
	bool is_verified;        /* the kernel has those CPUs */
	uint64_t conflicts;
	uint64_t cgroup_id;
	uint64_t revision; /* grows each time that its cpuset or quota has to be put right */
	char cgroup[CW_CGROUP_PATH_SIZE];
};

enum cw_mode {
	CW_MODE_ENFORCING,
	CW_MODE_OBSERVING,
	CW_MODE_PAUSED,
	CW_MODE_COUNT,
};

struct cw_snapshot {
	enum cw_cpu_policy policy;
	enum cw_mode mode;
	bool following; /* kubelet allocates */
	bool watching_writes;
	struct cw_cpuset reserved;
	struct cw_cpuset shared;
	struct cw_cpuset exclusive;
	struct cw_counters counters;
	size_t container_count;
	struct cw_container_view containers[];
};

const char *cw_mode_name(enum cw_mode mode);
const char *cw_placement_name(enum cw_placement placement);
