#include "enforce/violation.h"

#include "enforce/escape.h"
#include "enforce/incident.h"
#include "enforce/stray.h"

/* A workload may choose its own affinity, so this is only reported, and once per container. */
static void answer_request(struct cw_container *container, const struct cw_violation *violation)
{
	struct cw_incident incident =
		cw_incident_about(container, CW_KIND_RESERVED_REQUEST, violation->time_ns);

	if (container->target.tasks_may_ask_for_reserved || (pid_t)violation->pid == getpid() ||
	    CW_TAKE(container->request_reported, true))
		return;
	cw_incident_name_thread(&incident, violation);
	cw_incident_set_reported(
		&incident,
		"it chose that itself, or inherited it from a runtime with CPUAffinity=");
	cw_incident_raise(container->enforcer, &incident);
}

void cw_answer_violation(const void *record, void *context)
{
	const struct cw_violation *violation = record;
	struct cw_enforcer *enforcer = context;
	struct cw_container *container = cw_container_find(enforcer, violation->container_id);

	if (container ? !container->target.watches_tasks : violation->type != CW_VIOLATION_ESCAPE)
		return;
	switch ((enum cw_violation_type)violation->type) {
	case CW_VIOLATION_WRONG_CPU:
	case CW_VIOLATION_WRONG_MASK:
		cw_answer_stray(container, violation);
		break;
	case CW_VIOLATION_RESERVED_REQUEST:
		answer_request(container, violation);
		break;
	case CW_VIOLATION_ESCAPE:
		cw_answer_escape(enforcer, container, violation);
		break;
	case CW_VIOLATION_DISPLACED:
		cw_answer_displaced(container, violation);
		break;
	case CW_VIOLATION_SUSPECTED:
		break;
	}
}
