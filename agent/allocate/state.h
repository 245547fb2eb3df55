/* What the files of the allocator share. */
#pragma once

#include "allocate/allocator.h"
#include "base/index.h"

struct cw_allocator_entry {
	struct cw_allocation allocation;
	TAILQ_ENTRY(cw_allocator_entry) link;
	struct cw_cpuset found_cpus; /* its cpuset when the agent started, until it is placed */
	char *refusal;               /* why it was last refused CPUs, or NULL */
	bool has_run_unplaced;       /* since its last placement was announced */
	bool is_late;                /* it has run unplaced at some time, and then got CPUs */
	enum cw_start arrival;       /* how its start counts if it gets CPUs at once */
	bool conclusion_reported;
	bool had_why_shared; /* the API server may describe its pod only after it is placed */
	bool shortage_reported;
	bool is_owed_growth;                   /* its growth was refused, and `refusal` says why */
	bool tuning_refused[CW_TUNABLE_COUNT]; /* which refusals have been reported */
	bool has_finished; /* its pod or init phase has ended, perhaps before its own STOP */
};

/* The CPUs that were last announced for an owner. */
struct cw_announcement {
	TAILQ_ENTRY(cw_announcement) link;
	struct cw_identity identity;
	struct cw_cpuset cpus;
};

/* What the current request has done so far. */
struct cw_transaction {
	struct cw_allocator_entry *subject;
	const struct cw_batch *batch; /* or NULL */
	bool ledger_changed;
	bool targets_stale; /* for a reason other than the ledger */
	bool owners_changed;
	bool moves_owner;
	bool is_counted; /* it is a container's first attempt, and it succeeded */

	/* For an undo: the ledger before the first grant, and the CPU request before a resize. */
	struct cw_assignment *savepoint;
	size_t savepoint_count;
	struct cw_cpuset granted;
	bool is_resized;
	int64_t old_milli;

	struct cw_incident *incidents;
	size_t incident_count;
	const struct cw_allocation **adopted;
	size_t adopted_count;
};

struct cw_allocator {
	struct cw_ledger *ledger;
	struct cw_machine machine;
	enum cw_role role;
	struct cw_kubelet_decisions kubelet;
	struct cw_cpuset online; /* fewer than the ledger's, if that could not follow a hotplug */
	struct cw_cores cores;
	struct cw_pools pools; /* as of the last decision */
	bool is_synced;

	TAILQ_HEAD(, cw_allocator_entry) entries;
	struct cw_index entries_by_id;
	size_t entry_count;
	/* With room for every entry, so that nothing can fail once the ledger has changed. */
	const struct cw_target **changed;
	size_t changed_room;

	struct cw_hold *holds; /* oldest first */
	size_t hold_count, hold_room;

	/* Pods in the checkpoint that no source has found yet. */
	char (*unclaimed)[CW_NAME_SIZE];
	size_t unclaimed_count;

	TAILQ_HEAD(, cw_binding) bindings;
	TAILQ_HEAD(, cw_announcement) announcements;
	bool announcements_are_behind;

	uint64_t pinning_requests;
	uint64_t pinning_errors;
	struct cw_transaction transaction;
};

/* When following, kubelet's decisions stand in for the ledger. */
static inline bool cw_allocator_follows(const struct cw_allocator *allocator)
{
	return cw_role_follows_kubelet(allocator->role);
}
