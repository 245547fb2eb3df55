/* What each container should have. The allocator decides targets; the enforcer applies them. */
#pragma once

#include "base/cpuset.h"
#include "base/file.h"

/* The child cgroup where crun keeps the tasks, with a second cpuset and quota. */
#define CW_SUBGROUP "container"

struct cw_pools {
	struct cw_cpuset online;
	struct cw_cpuset reserved;
	struct cw_cpuset shared;   /* with the reserved CPUs, unless reservation is strict */
	struct cw_cpuset isolated; /* free CPUs that sharers must stay off */
	struct cw_cpuset mixed;    /* among the shared or the reserved; owners may ask for them */
};

/* For each CPU, a number that it shares with its SMT siblings. */
struct cw_cores {
	uint16_t of[CW_MAX_CPUS];
};

enum cw_quota_target {
	CW_QUOTA_LEAVE,
	CW_QUOTA_LIFT,    /* once its cpuset is verified */
	CW_QUOTA_RESTORE, /* only if the agent lifted it earlier */
};

/* The cpuset that `uninstall` is to put back. */
enum cw_original_cpuset {
	CW_ORIGINAL_NONE, /* nothing to put back: its manager wants the agent's cpuset too */
	CW_ORIGINAL_FOUND,
	CW_ORIGINAL_EMPTY,
};

/* What cpuset.cpus.partition is to say. */
enum cw_partition {
	CW_PARTITION_NONE, /* a partition that the agent made is undone; any other is left alone */
	CW_PARTITION_ROOT,
	CW_PARTITION_ISOLATED,
};

/*
 * { 0 } asks for nothing, and a target with no CPUs leaves the cpuset alone. A sharer's target
 * names its pools and not their CPUs, so an admission changes one target however many sharers there
 * are.
 */
struct cw_target {
	uint64_t cgroup_id;

	struct cw_cpuset owned; /* its exclusive CPUs, on which lost time is metered */
	bool uses_shared;
	bool uses_reserved;
	bool uses_mixed;
	bool is_starting; /* its runtime may yet write an older cpuset, which is no drift */
	bool is_advisory; /* nobody applies it, so only a change of the cpuset counts as drift */
	bool may_lag; /* its manager applies these CPUs, and may take a reconcile period to do so */
	bool may_have_fewer; /* it is no failure if a cgroup above withholds some of its CPUs */

	bool watches_tasks;
	bool tasks_may_leave;
	bool tasks_may_ask_for_reserved;

	bool parent_has_quota; /* its parent's quota is lifted and restored together with its own */
	bool has_subgroup;     /* so is the quota of its CW_SUBGROUP, if that exists */
	enum cw_quota_target quota;

	enum cw_partition partition; /* of the CPUs that it owns */
	enum cw_original_cpuset original;
	uint64_t mems;             /* the NUMA nodes that its memory is bound to, or 0 */
	bool manager_has_mems;     /* its manager writes the nodes that the agent gave it */
	bool spreads_threads;      /* the kernel does not balance its CPUs, so the agent does */
	const char *thread_rules;  /* or NULL; borrowed from the allocator, like the change */
	uint32_t thread_rules_sum; /* a checksum, to notice other rules at the same address */
	int vcpus_per_core;
};

/* What one request has altered. It borrows from the allocator, until the next change. */
struct cw_change {
	struct cw_pools pools;
	bool pools_changed;
	const struct cw_cores *cores;     /* NULL unless CPUs have come or gone */
	bool moves_owner;                 /* an existing owner is to get different CPUs */
	const struct cw_target **targets; /* those that changed, and the subject's */
	size_t count;

	/* The change is refused unless `subject_id` is placed and no sharer stays on `claimed`. */
	uint64_t subject_id; /* or 0 */
	struct cw_cpuset claimed;
	bool can_be_undone; /* it grants CPUs or resizes, and a refusal takes that back */

	/* Its new owners are not metered until cw_enforcer_start_meters(). */
	bool defers_meters;

	struct cw_file_stamp stamp; /* of another manager's file, if the targets come from one */
};

bool cw_pools_equal(const struct cw_pools *a, const struct cw_pools *b);
struct cw_cpuset cw_pools_exclusive(const struct cw_pools *pools);

bool cw_target_equal(const struct cw_target *a, const struct cw_target *b);

/* The target's cpuset. If no shared CPU is online, a sharer gets the reserved CPUs. */
struct cw_cpuset cw_target_cpus(const struct cw_target *target, const struct cw_pools *pools);

static inline bool cw_target_is_owner(const struct cw_target *target)
{
	return !cw_cpuset_is_empty(&target->owned);
}

/* Whether it is an owner, or may have been one under an earlier agent or other settings. */
static inline bool cw_target_may_have_owned(const struct cw_target *target)
{
	return cw_target_is_owner(target) || target->quota == CW_QUOTA_RESTORE;
}

static inline bool cw_target_has_cpus(const struct cw_target *target)
{
	return target->uses_shared || target->uses_reserved || cw_target_is_owner(target);
}
