/* What the files of the enforcer share. */
#pragma once

#include "base/clock.h"
#include "cgroup/cgroup.h"
#include "cgroup/write_watch.h"
#include "enforce/enforcer.h"

/* An ancestor of some containers. It lives as long as one of them does. */
struct cw_branch {
	struct cw_enforcer *enforcer;
	struct cw_branch *parent;
	unsigned int users;
	uint64_t id;
	int dir_fd;
	bool in_pod_tree; /* else its cpuset is not ours to widen */
	struct cw_watched_file cpus;
	struct cw_watched_file controllers;
	struct cw_watched_file quota;
	char path[];
};

TAILQ_HEAD(cw_container_list, cw_container);

struct cw_container {
	struct cw_enforcer *enforcer;
	struct cw_container_info info;
	TAILQ_ENTRY(cw_container) link;
	TAILQ_ENTRY(cw_container) queue_link;
	struct cw_container_list *queue;

	uint64_t id;
	struct cw_branch *parent;
	int dir_fd;
	int effective_fd;
	struct cw_watched_file cpus;
	struct cw_watched_file quota;

	bool exclusive;
	struct cw_cpuset wanted;
	struct cw_cpuset allowed; /* what BPF checks; wider than `wanted` during a change */
	bool settled;    /* the kernel had `wanted` at the last look, so any difference is drift */
	bool remembered; /* its cpuset as we first found it is on record */
	bool change_postponed; /* by a pause; what differs is our own doing */
	bool failing;
	bool request_reported;
	bool shortage_reported;

	struct cw_cpuset observed;   /* the difference that was last reported */
	uint64_t drifted_ns;         /* when the drift that is still unrepaired was noticed, or 0 */
	uint64_t repaired_ns;        /* when drift was last repaired */
	unsigned int kinds_repaired; /* bit for each kind that has been counted for that repair */
	pid_t writer;                /* of the last write that is not yet looked at */

	struct cw_rate rate;
	uint64_t conflicts;
	uint64_t revision;

	struct cw_cpuset owned;       /* the CPUs whose meters run for it */
	struct cw_losses past_losses; /* on CPUs that it has given up */
};

/* What BPF was last told about a CPU. */
struct cw_cpu_state {
	enum cw_pool pool;
	uint64_t owner_id;
	struct cw_losses baseline; /* its meter, when that owner came */
};

struct cw_enforcer {
	struct cw_enforcer_config config;
	struct cw_watch watch;
	struct cw_counters counters;
	struct cw_cpuset online;            /* those of the ledger's CPUs that are online now */
	const struct cw_followed *followed; /* if set, it stands in for the ledger */
	bool paused;
	bool synced;
	bool pool_exhausted;
	bool scan_wanted;

	struct cw_container_list containers;
	size_t container_count;
	struct cw_index containers_by_id;
	struct cw_index branches_by_id;
	struct cw_cpu_state *cpus; /* CW_MAX_CPUS of them */

	/* Pods in the checkpoint that no source has found yet. */
	char (*unclaimed)[CW_NAME_SIZE];
	size_t unclaimed_count;

	struct cw_container_list dirty;
	struct cw_container_list deferred;
	uint64_t retry_ns;

	struct cw_incident held;
	uint64_t held_for; /* the id of its container, or 0 if none is held */

	struct event *sighting_event;
	struct event *watch_event;
	struct event *dirty_timer;
	struct event *retry_timer;
	struct event *sweep_timer;
	struct event *hold_timer;
};

static inline bool cw_enforcer_may_write(const struct cw_enforcer *enforcer)
{
	return !enforcer->config.observe && !enforcer->paused;
}

/* Under the policy none, containers are only listed. */
static inline bool cw_enforcer_manages_cpus(const struct cw_enforcer *enforcer)
{
	return cw_ledger_config(enforcer->config.ledger)->cpu_policy == CW_CPU_POLICY_STATIC;
}

/* The CPUs that an observer would have given are nobody's, so nothing is stolen from them. */
static inline bool cw_enforcer_meters(const struct cw_enforcer *enforcer)
{
	return !enforcer->config.observe || enforcer->followed;
}

/* Kubelet saves each decision before it acts, so what looks wrong may only be news. */
static inline bool cw_enforcer_is_behind(const struct cw_enforcer *enforcer)
{
	return enforcer->followed &&
	       cw_file_has_changed(enforcer->followed->path, &enforcer->followed->stamp);
}

/* enforcer.c: when containers are looked at */
void cw_look_soon(struct cw_container *container);
void cw_look_later(struct cw_container *container);
void cw_look_at_everything(struct cw_enforcer *enforcer);
void cw_look_never(struct cw_container *container);
/* Looks now, and later again if that fails. Returns 0 or -errno. */
int cw_look_now(struct cw_container *container);
/* Whether an event may be answered at once. If not, the container is looked at later. */
bool cw_may_answer(struct cw_container *container);
void cw_request_scan(struct cw_enforcer *enforcer);
/* Answers the events that are waiting, from inside a long job. It tracks and untracks nothing. */
void cw_take_events(struct cw_enforcer *enforcer);

/* branch.c */
int cw_branch_acquire(struct cw_enforcer *enforcer, const char *path, size_t tree_length,
		      struct cw_branch **branch);
void cw_branch_release(struct cw_branch **branch);
/* Both work from the root down to `branch`. */
int cw_branch_enable_cpuset(struct cw_branch *branch);
int cw_branch_widen(struct cw_branch *branch, const struct cw_container *container);

/* container.c */
int cw_container_track(struct cw_enforcer *enforcer, const struct cw_container_info *info,
		       struct cw_container **container);
void cw_container_untrack(struct cw_container **container);
struct cw_container *cw_container_find(const struct cw_enforcer *enforcer, uint64_t id);
void cw_container_close_files(struct cw_container *container);
/* Tells BPF where the container may run. */
int cw_container_allow(struct cw_container *container, const struct cw_cpuset *cpus);

/* reconcile.c: makes one container's cpuset and quota what is wanted */
int cw_reconcile(struct cw_container *container);

/* placement.c: from the ledger to what each container should have */
int cw_demand(const struct cw_container_info *info);
struct cw_cpuset cw_shared_set(const struct cw_enforcer *enforcer);
const struct cw_assignment *cw_assignment_of(const struct cw_enforcer *enforcer,
					     const struct cw_container_info *info);
struct cw_cpuset cw_cpus_for(const struct cw_enforcer *enforcer,
			     const struct cw_container_info *info, bool *exclusive);
int cw_place(struct cw_container *container);
void cw_place_all(struct cw_enforcer *enforcer);
/* Leaves out CPUs that are offline before the ledger knows, so that they do not look like drift. */
void cw_check_online(struct cw_enforcer *enforcer);
void cw_write_fences(struct cw_enforcer *enforcer);
/* How many fewer CPUs an exclusive container has than it asked for. */
int cw_missing_cpus(const struct cw_container *container);

/* meter.c */
void cw_publish_owners(struct cw_enforcer *enforcer);
struct cw_container *cw_owner_of(const struct cw_enforcer *enforcer, int cpu);
struct cw_losses cw_losses_of(const struct cw_container *container);

/* admission.c */
bool cw_is_waiting(const struct cw_enforcer *enforcer, const struct cw_container_info *info);
/* `pod` may be NULL. Unlike a later try, the first allocation is counted, and its refusal told. */
int cw_allocate(struct cw_enforcer *enforcer, const struct cw_container_info *info,
		const struct cw_pod_spec *pod, struct cw_refusal *refusal);
int cw_try_admit(struct cw_enforcer *enforcer, const struct cw_container_info *info,
		 const struct cw_pod_spec *pod, struct cw_refusal *refusal);
int cw_resize_in_ledger(struct cw_enforcer *enforcer, const struct cw_container_info *info,
			struct cw_refusal *refusal);

/* waiting.c */
int cw_list_unclaimed(struct cw_enforcer *enforcer);
void cw_claim_pod(struct cw_enforcer *enforcer, const char *pod_uid);
void cw_finish_sync(struct cw_enforcer *enforcer);
void cw_hand_on_freed_cpus(struct cw_enforcer *enforcer);

/* sighting.c */
void cw_answer_sighting(const void *sighting, void *enforcer);

/* incident.c */
struct cw_incident cw_incident_about(const struct cw_container *container, enum cw_kind kind,
				     uint64_t noticed_ns);
/* The owner of the CPU where it ran; else itself; else an owner of CPUs that it could use. */
void cw_incident_find_victim(const struct cw_enforcer *enforcer, struct cw_incident *incident);
void cw_incident_leave(struct cw_incident *incident, const char *reason);
/* Sets the outcome from the result of the repair. */
void cw_incident_close(struct cw_incident *incident, int result);
/* Counts the violation, unless that was done when a first repair failed, and the repair. */
void cw_incident_raise(struct cw_enforcer *enforcer, const struct cw_incident *incident,
		       bool counted);
/*
 * A write moves threads before it is announced, so drift can be repaired before its writer is
 * known. Such an incident is held for a moment, until cw_incident_note_writer() completes it.
 */
void cw_incident_raise_drift(struct cw_container *container, const struct cw_incident *incident,
			     bool counted);
void cw_incident_note_writer(struct cw_container *container, pid_t writer);
void cw_incident_release_held(struct cw_enforcer *enforcer);
const char *cw_explain_write_error(int code);
void cw_histogram_add(struct cw_histogram *histogram, uint64_t ns);
