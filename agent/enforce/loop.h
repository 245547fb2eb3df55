/*
 * The real-time thread that makes the repairs. Other threads may wait for it, but it never waits
 * for them.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "base/error.h"

struct cw_loop;

int cw_loop_new(struct cw_loop **loop, struct cw_error *error);
/* Stops the thread. The caller's thread may then free the loop's events. */
void cw_loop_stop(struct cw_loop *loop);
void cw_loop_free(struct cw_loop **loop);

/* Add events before the start, or from the loop. */
struct event_base *cw_loop_base(struct cw_loop *loop);

/* Starts the thread, at real-time priority where it may. It logs to `log_fd`. */
int cw_loop_start(struct cw_loop *loop, int log_fd, struct cw_error *error);

bool cw_loop_is_current(const struct cw_loop *loop);

/*
 * Drops real-time priority if the loop is over its CPU budget. The loop calls this after each round
 * of events, and a long job must call it too.
 */
void cw_loop_keep_to_budget(struct cw_loop *loop);

/* Runs `function` on the loop, and waits for it. */
void cw_loop_call(struct cw_loop *loop, void (*function)(void *), void *argument);

/* Raises the loop's priority above `priority`. Call it from the loop. Returns 0 or -errno. */
int cw_loop_outrank(struct cw_loop *loop, int priority);
