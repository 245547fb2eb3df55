/* What each container should have. The allocator makes these, and the enforcer makes them so. */
#pragma once

#include "base/cpuset.h"
#include "base/file.h"

/* The child cgroup where crun keeps the tasks, with a second cpuset and quota. */
#define CW_SUBGROUP "container"

struct cw_pools {
	struct cw_cpuset online;
	struct cw_cpuset reserved;
	struct cw_cpuset shared;   /* with the reserved CPUs, unless reservation is strict */
	struct cw_cpuset isolated; /* free, and shared by nothing until someone is given them */
	struct cw_cpuset mixed;    /* among the shared or the reserved; owners may ask for them */
};

/* For each CPU, a number that it shares with its SMT siblings. */
struct cw_cores {
	uint16_t of[CW_MAX_CPUS];
};

enum cw_quota_target {
	CW_QUOTA_LEAVE,
	CW_QUOTA_LIFT,    /* once its cpuset is verified */
	CW_QUOTA_RESTORE, /* if we once lifted it */
};

/* The cpuset that `uninstall` is to put back. */
enum cw_original_cpuset {
	CW_ORIGINAL_NONE, /* ours is what its manager wants too */
	CW_ORIGINAL_FOUND,
	CW_ORIGINAL_EMPTY,
};

/* What cpuset.cpus.partition is to say. */
enum cw_partition {
	CW_PARTITION_NONE, /* one of ours is undone, and anyone else's is left alone */
	CW_PARTITION_ROOT,
	CW_PARTITION_ISOLATED,
};

/*
 * { 0 } asks for nothing, and a target with no CPUs leaves the cpuset alone. A sharer's names its
 * pools and not their CPUs, so an admission changes one target however many share.
 */
struct cw_target {
	uint64_t cgroup_id;

	struct cw_cpuset owned; /* its own, and metered */
	bool uses_shared;
	bool uses_reserved;
	bool uses_mixed;
	bool is_starting; /* its runtime may yet write an older cpuset, which is no drift */
	bool is_advisory; /* nobody gives it these CPUs, so only a change of its cpuset is drift */
	bool may_lag;     /* its manager gives it these CPUs, and may take a period to do so */
	bool may_have_fewer; /* it is no failure if a cgroup above withholds some of its CPUs */

	bool watches_tasks;
	bool tasks_may_leave;
	bool tasks_may_ask_for_reserved;

	bool parent_has_quota; /* its parent's quota goes the way of its own */
	bool has_subgroup;     /* if it has a CW_SUBGROUP, that one's does too */
	enum cw_quota_target quota;

	enum cw_partition partition; /* of the CPUs that it owns */
	enum cw_original_cpuset original;
	uint64_t mems;             /* the NUMA nodes that its memory is bound to, or 0 */
	bool manager_has_mems;     /* from us, so what that writes is not its own choice */
	bool spreads_threads;      /* because the kernel does not balance its CPUs */
	const char *thread_rules;  /* or NULL; it is borrowed, as the change is */
	uint32_t thread_rules_sum; /* tells them from other rules in the same place */
	int vcpus_per_core;
};

/* One step of the allocator's. It borrows from the allocator, until the next step. */
struct cw_change {
	struct cw_pools pools;
	bool pools_changed;
	const struct cw_cores *cores;     /* NULL unless CPUs have come or gone */
	bool moves_owner;                 /* one that has CPUs is to have others */
	const struct cw_target **targets; /* those that changed, and the subject's */
	size_t count;

	/* The change is refused unless the subject is placed, and only owners have these CPUs. */
	uint64_t subject_id; /* or 0 */
	struct cw_cpuset claimed;
	bool can_be_undone; /* it gives someone CPUs or resizes, and a refusal takes that back */

	/* Its new owners are not metered until cw_enforcer_start_meters(). */
	bool defers_meters;

	struct cw_file_stamp stamp; /* of another manager's file, if the targets come from one */
};

bool cw_pools_equal(const struct cw_pools *a, const struct cw_pools *b);
struct cw_cpuset cw_pools_exclusive(const struct cw_pools *pools);

bool cw_target_equal(const struct cw_target *a, const struct cw_target *b);

/* Its cpuset. With no shared CPU online, a sharer gets the reserved ones. */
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
