/* Goes through the history, and adds up where one workload's time went: the answer of `why`. */
#pragma once

#include "base/span.h"
#include "report/period.h"

struct cw_inquiry {
	/* Set these, and zero the rest. */
	const char *name;
	struct cw_span span;

	struct cw_period sum; /* with no stints */
	bool was_known[CW_LOSS_COUNT];
	json_t *stints[CW_LOSS_COUNT]; /* the longest few, each of another command */
	json_t *containers;            /* those that answer to the name, by their pods */
	json_t *tenures;               /* who had which CPUs */
	json_t *open_tenures;          /* the last of those, for each owner */
	json_t *events;
};

void cw_inquiry_clear(struct cw_inquiry *inquiry);

/* These two take the records of the two streams, oldest first. */
void cw_inquiry_take_period(void *inquiry, json_t *record);
void cw_inquiry_take_event(void *inquiry, json_t *event);

/* Fails if no owner of that time answers to the name, or those of more than one pod do. */
int cw_inquiry_answer(const struct cw_inquiry *inquiry, json_t **answer, struct cw_error *error);
