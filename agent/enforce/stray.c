#include "enforce/stray.h"

#include <string.h>

#include "base/process.h"
#include "enforce/container.h"
#include "enforce/incident.h"
#include "enforce/queue.h"
#include "enforce/reconcile.h"

static enum cw_kind kind_of_cpu(const struct cw_enforcer *enforcer, int cpu)
{
	return cw_cpuset_has(&enforcer->pools.reserved, cpu) ? CW_KIND_RESERVED_CPU
							     : CW_KIND_FOREIGN_CPU;
}

static struct cw_incident describe(const struct cw_container *container,
				   const struct cw_violation *violation,
				   const struct cw_cpuset *affinity)
{
	const struct cw_enforcer *enforcer = container->enforcer;
	struct cw_cpuset outside = cw_cpuset_minus(affinity, &container->wanted);
	struct cw_incident incident =
		cw_incident_about(container, CW_KIND_FOREIGN_CPU, violation->time_ns);

	if (violation->type == CW_VIOLATION_WRONG_CPU) {
		incident.cpu = violation->cpu;
		incident.kind = kind_of_cpu(enforcer, violation->cpu);
	} else if (cw_cpuset_is_subset(&outside, &enforcer->pools.reserved)) {
		incident.kind = CW_KIND_RESERVED_CPU;
	}
	incident.found = *affinity;
	cw_incident_name_thread(&incident, violation);
	cw_incident_find_victim(enforcer, &incident);
	return incident;
}

/*
 * A wrong cpuset puts many threads on wrong CPUs, but counts once for reserved CPUs and once for
 * others.
 */
static void blame_cpuset(struct cw_container *container, const struct cw_violation *violation)
{
	unsigned int bit = 1U << kind_of_cpu(container->enforcer, violation->cpu);
	struct cw_drift *drift = &container->drift[CW_PROPERTY_CPUSET];
	struct cw_incident incident;

	if (violation->type != CW_VIOLATION_WRONG_CPU || (drift->kinds_counted & bit))
		return;
	drift->kinds_counted |= bit;
	incident = describe(container, violation, &drift->found);
	if (!cw_container_has_drifted(container)) {
		incident.outcome = CW_OUTCOME_REPAIRED;
		incident.duration_ns = drift->repaired_ns - incident.noticed_ns;
		(void)cw_text_copy(incident.detail, sizeof(incident.detail), "wrote the cpuset");
	} else if (drift->state == CW_DRIFT_REPAIRING) {
		cw_incident_set_result(&incident, -EIO,
				       &(struct cw_error){ "its cpuset cannot be written" });
	} else {
		cw_incident_set_reported(&incident, "would write the cpuset");
	}
	if (incident.outcome != CW_OUTCOME_REPAIRED)
		drift->kinds_unrepaired |= bit;
	cw_incident_raise(container->enforcer, &incident);
}

/*
 * Each sweep reports a stray thread again, so one that two sweeps have not seen is fixed or gone.
 */
static struct cw_stray *find_stray(struct cw_enforcer *enforcer, pid_t tid, uint64_t now)
{
	for (size_t i = 0; i < MIN(enforcer->stray_count, CW_MAX_STRAYS); i++) {
		struct cw_stray *stray = &enforcer->strays[i];

		if (stray->tid == tid &&
		    now - stray->seen_ns < 2 * enforcer->config.period_ns + 2 * CW_SECOND)
			return stray;
	}
	return NULL;
}

/* A thread with a wrong affinity of its own counts once, however long that stays. */
static void blame_thread(struct cw_enforcer *enforcer, struct cw_incident *incident)
{
	bool is_repaired = incident->outcome == CW_OUTCOME_REPAIRED;
	uint64_t now = cw_now();
	struct cw_stray *known = find_stray(enforcer, incident->tid, now);

	if (!known) {
		cw_incident_raise(enforcer, incident);
		if (!is_repaired)
			enforcer->strays[enforcer->stray_count++ % CW_MAX_STRAYS] =
				(struct cw_stray){ incident->tid, incident->kind, now };
	} else if (is_repaired) {
		incident->kind = known->kind;
		known->tid = 0;
		cw_incident_raise_late_repair(enforcer, incident);
	} else {
		known->seen_ns = now;
	}
}

/* The cpuset is right, so rewriting it would not move the thread. */
static void reset_affinity(struct cw_incident *incident)
{
	int r = cw_thread_follow_cpuset(incident->tid);
	struct cw_error error;

	if (r < 0)
		cw_error_format(&error, "cannot set its affinity: %s", strerror(-r));
	(void)cw_text_copy(incident->detail, sizeof(incident->detail), "reset its affinity");
	cw_incident_set_result(incident, r, &error);
}

/* For a thread whose container's cpuset is verified. */
static void check_thread(struct cw_container *container, const struct cw_violation *violation)
{
	struct cw_incident incident;
	struct cw_cpuset affinity;

	if (cw_thread_get_affinity((pid_t)violation->tid, &affinity) < 0 ||
	    cw_cpuset_is_subset(&affinity, &container->wanted)) {
		if (violation->time_ns < container->drift[CW_PROPERTY_CPUSET].repaired_ns)
			blame_cpuset(container, violation);
		return;
	}
	/* The thread has left the container, or its tid has been reused. */
	if (cw_container_has_thread(container, violation) <= 0)
		return;
	incident = describe(container, violation, &affinity);
	if (cw_enforcer_may_write(container->enforcer))
		reset_affinity(&incident);
	else
		cw_incident_set_reported(&incident, "would confine the thread");
	blame_thread(container->enforcer, &incident);
}

/* Whether the cpuset is known to be wrong and cannot be repaired now, so a check is pointless. */
static bool is_known_wrong(const struct cw_container *container)
{
	return cw_enforcer_may_write(container->enforcer)
		       ? cw_reconcile_failed(container->result) &&
				 !cw_container_is_verified(container)
		       : cw_container_has_drifted(container);
}

/* Returns false if the thread is left to a later scan. */
static bool check_cpuset(struct cw_container *container, const struct cw_violation *violation)
{
	struct cw_enforcer *enforcer = container->enforcer;
	bool is_covered = violation->time_ns <= container->drift[CW_PROPERTY_CPUSET].repaired_ns;
	struct cw_error logged;

	if (cw_enforcer_may_write(enforcer)) {
		/*
		 * A report from before the last repair is cheap and shows no conflict, so it is
		 * free.
		 */
		if (!is_covered && !cw_container_charge(container))
			return false;
		/* Acknowledge before the repair, so that a violation just after it is reported. */
		cw_bpf_acknowledge(enforcer->config.bpf, (pid_t)violation->tid);
	}
	if (!cw_enforcer_is_stale(enforcer, &(struct cw_cpuset){ 0 }) &&
	    (is_covered || cw_container_reconcile(container, &logged) != -ESTALE) &&
	    !cw_container_is_moving(container))
		return true;
	cw_scan_later(enforcer);
	return false;
}

void cw_answer_stray(struct cw_container *container, const struct cw_violation *violation)
{
	if (!is_known_wrong(container) && !check_cpuset(container, violation))
		return;
	/* In any other state, a change of ours has yet to move the thread off that CPU. */
	if (cw_container_has_drifted(container))
		blame_cpuset(container, violation);
	else if (cw_container_is_verified(container))
		check_thread(container, violation);
}
