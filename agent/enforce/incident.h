/* Counts what happened, and passes it on to the main thread. */
#pragma once

#include "enforce/state.h"

int cw_incidents_start(struct cw_enforcer *enforcer, struct event_base *base);
void cw_incidents_stop(struct cw_enforcer *enforcer);

/* `container` may be NULL. */
struct cw_incident cw_incident_about(const struct cw_container *container, enum cw_kind kind,
				     uint64_t noticed_ns);
void cw_incident_name_thread(struct cw_incident *incident, const struct cw_violation *violation);
/*
 * The victim is the owner of the CPU that the thread ran on. Failing that, it is the container
 * itself if that is an owner, or else an owner of a CPU that the thread could run on.
 */
void cw_incident_find_victim(const struct cw_enforcer *enforcer, struct cw_incident *incident);
/* Sets the outcome from the result of the repair. `error` is read only if that failed. */
void cw_incident_set_result(struct cw_incident *incident, int result, const struct cw_error *error);

void cw_incident_raise(struct cw_enforcer *enforcer, const struct cw_incident *incident);

/*
 * A cpuset write moves threads before fanotify reports it, so drift can be repaired before its
 * writer is known. The incident is then held briefly, until cw_incident_seek_writer() completes it.
 */
void cw_incident_raise_drift(struct cw_enforcer *enforcer, const struct cw_incident *incident,
			     const struct cw_cause_of_drift *cause, bool is_counted);
void cw_incident_seek_writer(struct cw_enforcer *enforcer);

/* For the repair of a violation that has been counted already. */
void cw_incident_raise_late_repair(struct cw_enforcer *enforcer,
				   const struct cw_incident *incident);
/*
 * The same for drift. It also counts the repair of the wrong-CPU violations that the drift caused.
 */
void cw_incident_raise_drift_repair(struct cw_enforcer *enforcer, struct cw_drift *drift,
				    const struct cw_incident *incident);
/* Reports any other update on a violation that was already counted. No counter changes. */
void cw_incident_pass_on(struct cw_enforcer *enforcer, const struct cw_incident *incident);

/* Tells the main thread that we rewrote the container's files, so systemd's copy may be stale. */
void cw_report_rewrite(const struct cw_container *container);
