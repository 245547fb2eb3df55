/* Counts what happened, and passes it on to the main thread. */
#pragma once

#include "enforce/state.h"

int cw_incidents_start(struct cw_enforcer *enforcer, struct event_base *base);
void cw_incidents_stop(struct cw_enforcer *enforcer);

/* `container` may be NULL. */
struct cw_incident cw_incident_about(const struct cw_container *container, enum cw_kind kind,
				     uint64_t noticed_ns);
void cw_incident_name_thread(struct cw_incident *incident, const struct cw_violation *violation);
/* The owner of the CPU where it ran; else itself; else an owner of CPUs that it could use. */
void cw_incident_find_victim(const struct cw_enforcer *enforcer, struct cw_incident *incident);
/* Sets the outcome from the result of the repair. `error` is read only if that failed. */
void cw_incident_set_result(struct cw_incident *incident, int result, const struct cw_error *error);

void cw_incident_raise(struct cw_enforcer *enforcer, const struct cw_incident *incident);

/*
 * A write moves threads before it is announced, so drift can be repaired before its writer is
 * known. Such an incident is held for a moment, until cw_incident_seek_writer() completes it.
 */
void cw_incident_raise_drift(struct cw_enforcer *enforcer, const struct cw_incident *incident,
			     const struct cw_cause_of_drift *cause, bool is_counted);
void cw_incident_seek_writer(struct cw_enforcer *enforcer);

/* For the repair of a violation that has been counted already. */
void cw_incident_raise_late_repair(struct cw_enforcer *enforcer,
				   const struct cw_incident *incident);
/* The same for a container's drift, with the threads that it had sent astray. */
void cw_incident_raise_drift_repair(struct cw_enforcer *enforcer, struct cw_drift *drift,
				    const struct cw_incident *incident);
/* For any other news of such a violation. It counts as nothing. */
void cw_incident_pass_on(struct cw_enforcer *enforcer, const struct cw_incident *incident);

/* Says that someone else's copy of the container's settings was wrong, and may still be. */
void cw_report_rewrite(const struct cw_container *container);
