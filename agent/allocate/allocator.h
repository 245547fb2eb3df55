/*
 * Turns requests into targets, using the ledger, or kubelet's decisions when it follows kubelet. It
 * runs on the main thread, and has no I/O, no clock and no log: its only output is the decision.
 */
#pragma once

#include "model/incident.h"
#include "model/request.h"
#include "model/role.h"
#include "model/shield.h"
#include "model/snapshot.h"
#include "model/target.h"

struct cw_allocator;

/* What this machine can do for an owner on request, and what it does for every owner. */
struct cw_machine {
	const char *why_no_partitions; /* NULL if they are safe here; must outlive the allocator */
	bool shields_with_partitions;
	bool shields_host;                /* by any means */
	const struct cw_choices *choices; /* may be NULL; must outlive the allocator */
	struct cw_cpuset unbalanced;      /* the CPUs of isolcpus= */
	bool lacks_resume_latency;
	int max_thread_priority;

	uint64_t memory_nodes;     /* the nodes that have memory; if 0, no memory is bound */
	bool binds_memory;         /* bind every owner's memory, unless the owner says otherwise */
	bool kubelet_binds_memory; /* kubelet binds its pods' memory itself */
	/* The allocator's only callback. For a pod's container, the facts cover the whole pod. */
	void (*read_memory)(void *context, const struct cw_container_info *info,
			    struct cw_memory_facts *facts);
	void *context;
};

/* A container that has a cgroup, and what it should have. */
struct cw_allocation {
	struct cw_container_info info;
	struct cw_target target; /* asks for nothing until all that runs is known */
	bool awaits_retry; /* its grant was undone; only a RETRY that names it makes another */
	enum cw_start start;
	bool is_newly_placed; /* the last step that considered it gave it CPUs, or changed them */
	bool is_released;     /* by a batch; it has no CPUs of its own, and a STOP is to follow */
};

/* A workload that holds CPUs whether or not it runs. */
struct cw_hold {
	struct cw_container_info info;
	struct cw_cpuset former_cpus; /* the last set of CPUs that fully met its request */
	struct cw_holding outcome;
	bool has_changed; /* since its source was last told */
};

/* The result of a request. Its pointers are valid until the next call that takes a request. */
struct cw_decision {
	struct cw_change change;
	bool has_change; /* if false, the enforcer need not be told */
	bool ledger_changed;
	bool owners_changed; /* the result of cw_allocator_needs() may have changed */
	bool has_released;   /* some allocations are marked `is_released` */
	bool has_freed_cpus; /* a batch has freed CPUs, which a RETRY should offer to waiters */
	const struct cw_incident *incidents; /* without timestamps */
	size_t incident_count;
	const struct cw_allocation **adopted; /* these keep the CPUs they were found on */
	size_t adopted_count;
};

/*
 * `ledger` has what the checkpoint promised, and must outlive the allocator, which alone changes it
 * from now on. Returns 0 or -ENOMEM.
 */
int cw_allocator_new(struct cw_ledger *ledger, enum cw_role role, struct cw_allocator **allocator);
void cw_allocator_free(struct cw_allocator **allocator);

/* Call before the first request. */
void cw_allocator_set_machine(struct cw_allocator *allocator, const struct cw_machine *machine);

/*
 * Returns 0, or -errno with the cause in the answer. The decision is filled in either way, and
 * must be carried out: a container that is refused may still be running, and is to share.
 */
int cw_allocator_handle(struct cw_allocator *allocator, const struct cw_request *request,
			struct cw_answer *answer, struct cw_decision *decision);

/*
 * For a decision that the kernel has refused, with `code` and the cause in the answer. Takes back
 * the CPUs that the decision gave, and replaces it with one that restores the earlier state. Facts
 * that the request stated, such as that a pod has ended, are not undone.
 */
void cw_allocator_undo(struct cw_allocator *allocator, const struct cw_request *request, int code,
		       struct cw_answer *answer, struct cw_decision *decision);

/* How a batch reaches the kernel. */
struct cw_enforcement {
	/* Sets the item's `cgroup_id`. */
	int (*track)(void *context, struct cw_batch_item *item, struct cw_error *error);
	/* Also stops tracking each cgroup of the batch that the allocator does not know. */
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
 * The last step of a request. Adds an incident to the decision for each owner that has gained,
 * changed or given up CPUs. If the targets are not in force, a later request announces them.
 */
void cw_allocator_announce(struct cw_allocator *allocator, const struct cw_request *request,
			   bool is_in_force, struct cw_decision *decision);

/* Whether some hold has no CPUs at all. */
bool cw_allocator_has_waiting_hold(const struct cw_allocator *allocator);

bool cw_allocator_is_synced(const struct cw_allocator *allocator);
const struct cw_pools *cw_allocator_pools(const struct cw_allocator *allocator);

/* Fails, with the reason, unless all the tuning in `info` would be granted to a new owner. */
int cw_allocator_check_tuning(const struct cw_allocator *allocator,
			      const struct cw_container_info *info, struct cw_error *error);

void cw_allocator_needs(const struct cw_allocator *allocator, struct cw_owners_needs *needs);

/* Each returns NULL if there is none. cw_allocator_next() iterates from NULL, oldest first. */
const struct cw_allocation *cw_allocator_find(const struct cw_allocator *allocator,
					      uint64_t cgroup_id);
const struct cw_allocation *cw_allocator_next(const struct cw_allocator *allocator,
					      const struct cw_allocation *previous);

/* The allocator's part of a snapshot. The caller frees it. NULL for want of memory. */
struct cw_snapshot *cw_allocator_snapshot(const struct cw_allocator *allocator);
