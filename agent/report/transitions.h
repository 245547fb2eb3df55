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
 * Takes a new reading of all conditions. A condition must be false in two readings in a row, since
 * one may catch a container half started. Returns true if a second reading is now needed.
 */
bool cw_transitions_take(struct cw_transitions *transitions, const struct cw_subjects *subjects);
void cw_transitions_clear(struct cw_transitions *transitions);
