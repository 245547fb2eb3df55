/*
 * Turns requests into targets, by the ledger or by kubelet's decisions in its place. It belongs to
 * the main thread, and has no I/O, no clock and no log: all that it has to say is in its decision.
 */
#pragma once

#include "model/incident.h"
#include "model/request.h"
#include "model/role.h"
#include "model/shield.h"
#include "model/snapshot.h"
#include "model/target.h"

struct cw_allocator;

/* What this machine can do for an owner, and does for each. */
struct cw_machine {
	const char *why_no_partitions; /* NULL if they are safe here; must outlive the allocator */
	bool shields_with_partitions;
	bool shields_host;                /* by any means */
	const struct cw_choices *choices; /* may be NULL; must outlive it too */
	struct cw_cpuset unbalanced;      /* the CPUs of isolcpus= */
	bool lacks_resume_latency;
	int max_thread_priority;

	uint64_t memory_nodes;     /* those that have any; with none, no memory is bound */
	bool binds_memory;         /* of every owner that does not say otherwise */
	bool kubelet_binds_memory; /* of its pods */
	/* The allocator's one question. For a pod's container it is about the whole pod. */
	void (*read_memory)(void *context, const struct cw_container_info *info,
			    struct cw_memory_facts *facts);
	void *context;
};

/* A container that has a cgroup, and what it should have. */
struct cw_allocation {
	struct cw_container_info info;
	struct cw_target target; /* asks for nothing until all that runs is known */
	bool awaits_retry; /* its grant was undone, so only a RETRY that names it offers another */
	enum cw_start start;
	bool is_newly_placed; /* the last step that looked at it gave it CPUs, or changed them */
	bool is_released;     /* by a batch; it has no CPUs of its own, and a STOP is to follow */
};

/* A workload that holds CPUs whether or not it runs. */
struct cw_hold {
	struct cw_container_info info;
	struct cw_cpuset former_cpus; /* the last that were all that it asked for */
	struct cw_holding outcome;
	bool has_changed; /* since its source was last told */
};

/* What it points to lasts until the next call that takes a request. */
struct cw_decision {
	struct cw_change change;
	bool has_change; /* else the enforcer need not hear of it */
	bool ledger_changed;
	bool owners_changed; /* so cw_allocator_needs() may say something new */
	bool has_released;   /* some allocations */
	bool has_freed_cpus; /* a batch has, and a RETRY is to offer them to those who wait */
	const struct cw_incident *incidents; /* with no time on them */
	size_t incident_count;
	const struct cw_allocation **adopted; /* those that keep the CPUs they were found on */
	size_t adopted_count;
};

/*
 * `ledger` has what the checkpoint promised, and must outlive the allocator, which alone changes it
 * from now on. Returns 0 or -ENOMEM.
 */
int cw_allocator_new(struct cw_ledger *ledger, enum cw_role role, struct cw_allocator **allocator);
void cw_allocator_free(struct cw_allocator **allocator);

/* Before the first request. */
void cw_allocator_set_machine(struct cw_allocator *allocator, const struct cw_machine *machine);

/*
 * Returns 0, or -errno with the cause in the answer. The decision is filled in either way, and
 * must be carried out: a container that is refused may still be running, and is to share.
 */
int cw_allocator_handle(struct cw_allocator *allocator, const struct cw_request *request,
			struct cw_answer *answer, struct cw_decision *decision);

/*
 * For a decision that the kernel has refused, with `code` and the cause in the answer. Takes back
 * the CPUs that it gave, and makes the decision lead back. What the request said of the node, such
 * as that a pod has ended, stays true.
 */
void cw_allocator_undo(struct cw_allocator *allocator, const struct cw_request *request, int code,
		       struct cw_answer *answer, struct cw_decision *decision);

/* How a batch reaches the kernel. */
struct cw_enforcement {
	/* Sets the item's `cgroup_id`. */
	int (*track)(void *context, struct cw_batch_item *item, struct cw_error *error);
	/* Also lets go of each cgroup of the batch that the allocator does not know. */
	int (*apply)(void *context, const struct cw_batch *batch,
		     const struct cw_decision *decision, struct cw_error *error);
	void *context;
};

/*
 * Carries out a batch, or after any failure leaves all as it was. Returns 0, or -errno with the
 * cause in the answer. The decision has been applied, and is left to be recorded and announced.
 */
int cw_allocator_transact(struct cw_allocator *allocator, struct cw_batch *batch,
			  const struct cw_enforcement *enforcement, struct cw_answer *answer,
			  struct cw_decision *decision);

/* A hold whose outcome has changed since its batch or since it was last returned, or NULL. */
const struct cw_hold *cw_allocator_take_changed_hold(struct cw_allocator *allocator);

/*
 * The last step of a request. Adds who has gained, changed or given up CPUs to the decision's
 * incidents. Unless the targets are in force, that is left for a later request.
 */
void cw_allocator_announce(struct cw_allocator *allocator, const struct cw_request *request,
			   bool is_in_force, struct cw_decision *decision);

/* Whether some hold has no CPUs at all. */
bool cw_allocator_has_waiting_hold(const struct cw_allocator *allocator);

bool cw_allocator_is_synced(const struct cw_allocator *allocator);
const struct cw_pools *cw_allocator_pools(const struct cw_allocator *allocator);

/* Fails, with the reason, unless all of that would be done for a new owner. */
int cw_allocator_check_tuning(const struct cw_allocator *allocator,
			      const struct cw_container_info *info, struct cw_error *error);

void cw_allocator_needs(const struct cw_allocator *allocator, struct cw_owners_needs *needs);

/* Each returns NULL if there is none. The second goes from NULL through all, oldest first. */
const struct cw_allocation *cw_allocator_find(const struct cw_allocator *allocator,
					      uint64_t cgroup_id);
const struct cw_allocation *cw_allocator_next(const struct cw_allocator *allocator,
					      const struct cw_allocation *previous);

/* The allocator's part of a snapshot. The caller frees it. NULL for want of memory. */
struct cw_snapshot *cw_allocator_snapshot(const struct cw_allocator *allocator);
