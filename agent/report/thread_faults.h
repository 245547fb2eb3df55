/* Whether a workload's threads are where its rules put them, by what the kernel shows. */
#pragma once

#include "base/thread.h"
#include "kernel/threads.h"
#include "model/subject.h"
#include "model/thread_rule.h"
#include "policy/topology.h"

/* Set the first three, and zero the rest. */
struct cw_thread_survey {
	const struct cw_subject *subject;
	const struct cw_topology *topology;
	struct cw_thread_rules rules;

	int singles;                       /* threads that are to have a CPU each */
	struct cw_cpuset taken;            /* by those */
	struct cw_cpuset others;           /* where the other threads that a rule fits can run */
	uint16_t cpu_of_vcpu[CW_MAX_CPUS]; /* plus one, so that 0 is none */
	struct cw_error fault;             /* the first that was found */
};

void cw_thread_survey_add(struct cw_thread_survey *survey, const struct cw_thread *thread);

/* Returns true, and says why, if some rule does not hold. */
bool cw_thread_survey_find_fault(const struct cw_thread_survey *survey, struct cw_error *message);
