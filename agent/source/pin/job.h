/*
 * A command that is under way. It first asks the managers its questions, then makes its change at
 * once, and then waits until the managers have followed. The agent goes on with its work meanwhile.
 */
#pragma once

#include "source/pin/state.h"

struct cw_pin_job {
	TAILQ_ENTRY(cw_pin_job) link;
	struct cw_pins *pins;
	/* Called once every question has a result, which may be a timeout. */
	int (*carry_out)(struct cw_pin_job *job, struct cw_error *error);
	void (*describe)(struct cw_pin_job *job); /* completes the reply; may be NULL */
	struct cw_pins_result result;

	struct cw_pin_spec spec;       /* of `pin` and `unpin` */
	struct cw_workloads workloads; /* of a reload */
	uint64_t begun_ns;
	bool is_lenient, keeps_unlisted, is_start, is_trial;

	struct event *deadline;
	bool is_overdue, is_carried_out;
	uint64_t changes_before, changes_after;
	size_t question_count;
	struct cw_pin_call questions[];
};

/* Adds a job with room for `question_count` questions. Returns NULL if out of memory. */
struct cw_pin_job *cw_pin_job_new(struct cw_pins *pins, uint64_t ticket, size_t question_count,
				  uint64_t patience_ns);
void cw_pin_job_free(struct cw_pin_job **job);

void cw_pin_job_ask(struct cw_pin_job *job, size_t index, const struct cw_pin_workload *workload,
		    bool may_be_absent);
json_t *cw_pin_job_warnings(const struct cw_pin_job *job);
void cw_pin_job_warn(struct cw_pin_job *job, const char *text);

/* Advances each job as far as it can go now. */
void cw_pin_jobs_step(struct cw_pins *pins);

/* How long a command waits for answers, and then again for the managers to follow. */
#define CW_PIN_PATIENCE_NS (21 * CW_SECOND)
