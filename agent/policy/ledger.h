/*
 * Who is promised which CPUs. Every change is all or nothing: a call that fails leaves the ledger
 * as it was. No I/O, no clock and no locks.
 */
#pragma once

#include "base/text.h"
#include "policy/config.h"
#include "policy/pod.h"
#include "policy/topology.h"

struct cw_ledger;

struct cw_assignment {
	char pod_uid[CW_NAME_SIZE];
	char container[CW_NAME_SIZE];
	enum cw_container_kind kind;
	bool is_pod_level;   /* from kubelet: part of its pod's CPUs, perhaps shared in the pod */
	bool idles_siblings; /* it holds the other threads of its cores, and leaves them idle */
	struct cw_cpuset cpus;
	struct cw_cpuset promised; /* from its first admission; always within `cpus` */
};

enum cw_refusal_reason {
	CW_REFUSAL_UNEXPECTED_ADMISSION,
	CW_REFUSAL_SMT_ALIGNMENT,
	CW_REFUSAL_TOPOLOGY_AFFINITY,
	CW_REFUSAL_INFEASIBLE,
	CW_REFUSAL_UNSCHEDULABLE, /* the scheduler's word, for a claim */
	CW_REFUSAL_ON_HOST, /* for a workload on the host, where kubelet's reasons do not apply */
};

struct cw_refusal {
	enum cw_refusal_reason reason;
	struct cw_error error; /* why, with the numbers */
};

/* Kubelet's name for the reason, such as "SMTAlignmentError". */
const char *cw_refusal_reason_name(enum cw_refusal_reason reason);
/* The reason's name, if it has one, followed by the message. */
struct cw_error cw_refusal_text(const struct cw_refusal *refusal);

/*
 * Checks the settings against each other and the machine (-EINVAL), and reserves CPUs. The ledger
 * keeps its own copies of both arguments.
 */
int cw_ledger_new(const struct cw_topology *topology, const struct cw_policy_config *config,
		  struct cw_ledger **ledger, struct cw_error *error);
void cw_ledger_free(struct cw_ledger **ledger);

/*
 * For a machine whose CPUs have come or gone. The same CPUs stay reserved, and each assignment
 * keeps those of its CPUs that are online; one that has none left is released.
 */
int cw_ledger_set_topology(struct cw_ledger *ledger, const struct cw_topology *topology,
			   struct cw_error *error);

/* Changes the settings. `config` must list its reserved CPUs. No assignment changes. */
int cw_ledger_set_config(struct cw_ledger *ledger, const struct cw_policy_config *config,
			 struct cw_error *error);

/* Cuts an assignment down to the online CPUs. Returns whether it has any left. */
bool cw_ledger_trim(const struct cw_ledger *ledger, struct cw_assignment *assignment);

const struct cw_topology *cw_ledger_topology(const struct cw_ledger *ledger);
const struct cw_policy_config *cw_ledger_config(const struct cw_ledger *ledger);

/*
 * The CPUs that the settings reserve, and the CPUs that are reserved now. A CPU that still has an
 * owner from earlier settings becomes reserved only when it is freed. While all of them have
 * owners, the lowest CPU without an owner is reserved instead.
 */
struct cw_cpuset cw_ledger_reservation(const struct cw_ledger *ledger);
struct cw_cpuset cw_ledger_reserved(const struct cw_ledger *ledger);

/*
 * Kubelet's default CPU set. It includes the reserved CPUs unless reservation is strict, and is
 * empty under the policy none.
 */
struct cw_cpuset cw_ledger_shared(const struct cw_ledger *ledger);

/* All that the assignments hold, with their idle siblings. */
struct cw_cpuset cw_ledger_exclusive(const struct cw_ledger *ledger);

/* The CPUs that can still be given out, and the part of them that sharers must stay off. */
struct cw_cpuset cw_ledger_available(const struct cw_ledger *ledger);
struct cw_cpuset cw_ledger_isolated(const struct cw_ledger *ledger);

/* The mixed CPUs that are online, less any that have an owner from earlier settings. */
struct cw_cpuset cw_ledger_mixed(const struct cw_ledger *ledger);

/* An assignment's CPUs, with the siblings that it keeps idle. */
struct cw_cpuset cw_ledger_held(const struct cw_ledger *ledger,
				const struct cw_assignment *assignment);

/* Pointers to assignments last until the next change. */
const struct cw_assignment *cw_ledger_assignments(const struct cw_ledger *ledger, size_t *count);
const struct cw_assignment *cw_ledger_find(const struct cw_ledger *ledger, const char *pod_uid,
					   const char *container);

/*
 * Gives exclusive CPUs to each container that asks for some and has none. A pod may arrive one
 * container at a time; the CPUs of its earlier init containers are still reused. Kubelet's
 * checkpoint records every container as an app container, so this also corrects the kinds.
 */
int cw_ledger_admit(struct cw_ledger *ledger, const struct cw_pod_spec *pod,
		    struct cw_refusal *refusal);

/*
 * Resizes the listed containers of an admitted pod to their new requests. Each keeps its promised
 * CPUs. A container with no assignment counts as a sharer, except for an init container, which
 * counts as finished.
 */
int cw_ledger_resize(struct cw_ledger *ledger, const struct cw_pod_spec *pod,
		     struct cw_refusal *refusal);

/*
 * The assignment that the first container of `pod` would get from a resize, if it has CPUs, or else
 * from an admission. The ledger is not changed.
 */
int cw_ledger_preview(const struct cw_ledger *ledger, const struct cw_pod_spec *pod,
		      struct cw_assignment *assignment);

/*
 * Records an assignment that was made earlier. Fails if the container has one, or if a CPU is
 * offline, reserved, mixed or another pod's. An empty `promised` stands for all of `cpus`.
 */
int cw_ledger_restore(struct cw_ledger *ledger, const struct cw_assignment *assignment,
		      struct cw_error *error);

/*
 * Like cw_ledger_restore(), for an assignment that is known to be in use: it may keep CPUs that
 * have since become reserved or mixed.
 */
int cw_ledger_keep(struct cw_ledger *ledger, const struct cw_assignment *assignment,
		   struct cw_error *error);

/* Goes back to an earlier copy of cw_ledger_assignments(), taken under the same topology. */
void cw_ledger_roll_back(struct cw_ledger *ledger, const struct cw_assignment *assignments,
			 size_t count);

/* Each returns whether there was anything to release. */
bool cw_ledger_release_pod(struct cw_ledger *ledger, const char *pod_uid);
bool cw_ledger_release_container(struct cw_ledger *ledger, const char *pod_uid,
				 const char *container);
/* Frees what a pod's finished init containers left unused. */
bool cw_ledger_release_init(struct cw_ledger *ledger, const char *pod_uid);
