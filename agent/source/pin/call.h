/* Calls to managers. Nobody waits for one: its result is taken in the source's next step. */
#pragma once

#include "source/pin/state.h"

void cw_pin_call_begin(struct cw_pin_call *call, struct cw_pins *pins,
		       const struct cw_pin_workload *workload);
/* The cause of a failure must be in its `error`. */
void cw_pin_call_finish(struct cw_pin_call *call, int result);
void cw_pin_call_cancel(struct cw_pin_call *call);

/* Takes it off any other queue. With a NULL `queue` that is all. */
void cw_pin_call_enqueue(struct cw_pin_call *call, struct cw_pin_calls *queue);
