/* Goes through the history, and adds up where one workload's time went: the answer of `why`. */
#pragma once

#include "base/span.h"
#include "report/period.h"
#include "report/roster.h"

struct cw_why {
	/* Set the roster's name and the span, and zero the rest. */
	struct cw_roster roster;
	struct cw_span span;

	struct cw_period sum; /* with no samples */
	bool was_known[CW_LOSS_COUNT];
	bool lacks_delay[CW_LOSS_COUNT];
	json_t *samples[CW_LOSS_COUNT]; /* the longest few, each of another command */
	json_t *intervals;              /* who had which CPUs */
	json_t *open_intervals;         /* the last of those, for each owner */
	json_t *pool_changes;
	json_t *events;
};

void cw_why_clear(struct cw_why *question);

/* These take the records of the span, oldest first, and are called in this order. */
void cw_why_take_period(void *question, json_t *record);
/* Takes a period that the agent still had open. It is skipped if it has been written meanwhile. */
void cw_why_take_open_period(void *question, json_t *record);
void cw_why_take_event(void *question, json_t *event);

/* Whether the name matches a container in any of the records taken so far. */
bool cw_why_has_match(const struct cw_why *question);

/* Fails if no container of that time answers to the name, or those of several workloads do. */
int cw_why_answer(const struct cw_why *question, json_t **answer, struct cw_error *error);
