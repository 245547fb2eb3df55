/* Notices when a workload's condition turns false. */
#pragma once

#include "model/subject.h"

struct cw_transitions {
	/* Set these, and zero the rest. */
	void (*turned_false)(void *context, const struct cw_subject *subject,
			     const json_t *condition);
	void *context;

	json_t *states;
};

/*
 * Takes a new reading of all conditions. One reading may catch a container half started, so it
 * takes two in a row. Returns true if a condition waits for its second.
 */
bool cw_transitions_take(struct cw_transitions *transitions, const struct cw_subjects *subjects);
void cw_transitions_clear(struct cw_transitions *transitions);
