/*
 * A thread of ordinary priority that runs, in order, the jobs that would delay the loop's repairs.
 */
#pragma once

#include <event2/event.h>

#include "base/error.h"

struct cw_worker;

/* Embed this in the structure that the job works on. */
struct cw_job {
	/* Runs on the worker, and may touch only the job's own data. */
	void (*run)(struct cw_job *job);
	void (*done)(struct cw_job *job);    /* on the loop, afterwards */
	void (*discard)(struct cw_job *job); /* in place of `done`, if the loop has stopped */
};

/* `base` is the loop's, which must not have started. */
int cw_worker_new(struct event_base *base, struct cw_worker **worker, struct cw_error *error);
/* Waits for the queued jobs first. The loop must have stopped. */
void cw_worker_free(struct cw_worker **worker);

/* Never blocks, as long as there is at most one job per container and a few more. */
void cw_worker_post(struct cw_worker *worker, struct cw_job *job);

/* For the main thread: waits until the loop has run `done` for every job posted so far. */
void cw_worker_wait(struct cw_worker *worker);
