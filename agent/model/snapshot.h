/* The node at one moment, for reports. It borrows from the allocator, until the next request. */
#pragma once

#include "model/container.h"
#include "model/counters.h"
#include "model/loss.h"
#include "model/mode.h"
#include "model/owner_cpus.h"
#include "model/withheld.h"
#include "policy/config.h"

enum cw_placement {
	CW_PLACEMENT_SHARED,
	CW_PLACEMENT_EXCLUSIVE,
	CW_PLACEMENT_UNPLACED, /* shares, though it asked for CPUs of its own */
	CW_PLACEMENT_UNIDENTIFIED,
	CW_PLACEMENT_UNMANAGED, /* its runtime places it */
	CW_PLACEMENT_COUNT,
};

/* Whether an owner had its CPUs before its first instruction, as far as the allocator knows. */
enum cw_start {
	CW_START_UNKNOWN,
	CW_START_ON_TIME,
	CW_START_RACED, /* it was placed while its runtime was starting it */
	CW_START_LATE,
};

struct cw_owner_view {
	enum cw_start start;
	struct cw_owner_cpus cpus;
	struct cw_tuning tuning;                /* the tuning that was granted */
	const char *refusals[CW_TUNABLE_COUNT]; /* why each other tunable was refused */
	struct cw_error rule_refusal;           /* storage for the refusal of its thread rules */
};

struct cw_container_view {
	const struct cw_container_info *info;
	enum cw_placement placement;
	int missing_cpus; /* how many CPUs an owner lacks; if `reason` is NULL, they went offline */
	const char *reason; /* why it is unplaced, unmanaged or short, if that is known */
	struct cw_container_status status;
	const struct cw_owner_view *owner;  /* NULL unless it is exclusive */
	const struct cw_memory_map *memory; /* NULL unless an owner's has been counted */
	const struct cw_loss_totals *lost;  /* NULL until something has been counted */
};

static inline const struct cw_loss_totals *cw_view_losses(const struct cw_container_view *view)
{
	static const struct cw_loss_totals nothing = { .is_unknown[CW_LOSS_HYPERVISOR] = true };

	return view->lost ?: &nothing;
}

struct cw_numa_view {
	int id; /* the kernel's */
	int exclusive_cpus;
	int free_cpus;    /* that a new owner could get */
	int free_cores;   /* all of whose CPUs are free */
	uint64_t busy_ns; /* for which owners have kept their CPUs busy */
};

struct cw_snapshot {
	enum cw_cpu_policy policy;
	enum cw_mode mode;
	const char *mismatch; /* why the agent observes though it was told to enforce, or NULL */
	const char *bad_settings; /* why the agent still uses earlier settings, or NULL */
	bool following;           /* kubelet allocates */
	struct cw_cpuset reserved;
	struct cw_cpuset reserved_waiting; /* to be reserved when their owners have gone */
	struct cw_cpuset shared;
	struct cw_cpuset exclusive;
	struct cw_cpuset isolated;
	struct cw_cpuset mixed;
	struct cw_withheld withheld;
	struct cw_counters counters;
	struct cw_histogram placement_delay;
	uint64_t pinning_requests;
	uint64_t pinning_errors;
	int numa_node_count; /* of those that have CPUs */
	struct cw_numa_view numa_nodes[CW_MAX_NODES];
	size_t container_count;
	struct cw_container_view containers[]; /* oldest first */
};

static inline unsigned int cw_snapshot_failed_partitions(const struct cw_snapshot *snapshot)
{
	unsigned int count = 0;

	for (size_t i = 0; i < snapshot->container_count; i++)
		count += snapshot->containers[i].status.partition == CW_PARTITION_FAILED;
	return count;
}

static inline const char *cw_placement_name(enum cw_placement placement)
{
	static const char *const names[CW_PLACEMENT_COUNT] = { "shared", "exclusive", "unplaced",
							       "unidentified", "unmanaged" };

	return names[placement];
}
