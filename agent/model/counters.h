/* What the enforcer counts and measures. */
#pragma once

#include "model/incident.h"

/* Bucket i counts durations of at most 2^i times the first bound; the last has no bound. */
#define CW_HISTOGRAM_BUCKETS 20
#define CW_HISTOGRAM_FIRST_BOUND_NS UINT64_C(10000)

struct cw_histogram {
	uint64_t buckets[CW_HISTOGRAM_BUCKETS];
	uint64_t sum_ns;
};

struct cw_counters {
	uint64_t violations[CW_VIOLATION_KINDS];
	uint64_t repairs[CW_VIOLATION_KINDS];
	struct cw_histogram repair_latency[CW_VIOLATION_KINDS];
	uint64_t cpuset_writes;
	uint64_t write_errors;
	uint64_t sweeps;
	uint64_t incidents_dropped;
	uint64_t writes_dropped;
	bool watching_writes;
};

/* What has become of a target's partition. */
enum cw_partition_state {
	CW_PARTITION_ABSENT,
	CW_PARTITION_IS_ROOT,
	CW_PARTITION_IS_ISOLATED,
	CW_PARTITION_IS_FOREIGN, /* someone else has made the cgroup a partition */
	CW_PARTITION_FAILED,
};

/* Who has set a container's cpuset.mems. */
enum cw_mems_state {
	CW_MEMS_UNKNOWN,
	CW_MEMS_FREE,
	CW_MEMS_BOUND,
	CW_MEMS_MANAGERS,
};

struct cw_container_status {
	uint64_t cgroup_id;
	struct cw_cpuset cpus; /* its target's CPUs; if it is left alone, its current ones */
	bool is_verified;      /* the kernel has those CPUs */
	uint64_t conflicts;
	enum cw_partition_state partition;
	enum cw_mems_state mems;
};

static inline bool cw_partition_stands(enum cw_partition_state state)
{
	return state == CW_PARTITION_IS_ROOT || state == CW_PARTITION_IS_ISOLATED;
}

static inline void cw_histogram_add(struct cw_histogram *histogram, uint64_t ns)
{
	int bucket = 0;

	while (bucket < CW_HISTOGRAM_BUCKETS - 1 && ns > CW_HISTOGRAM_FIRST_BOUND_NS << bucket)
		bucket++;
	histogram->buckets[bucket]++;
	histogram->sum_ns += ns;
}
