/* Asynchronous calls to a pin's manager. Each result is picked up in the source's next step. */
#pragma once

#include "source/pin/state.h"

void cw_pin_call_begin(struct cw_pin_call *call, struct cw_pins *pins,
		       const struct cw_pin_workload *workload);
/* After a failure, the call's `error` must already hold the cause. */
void cw_pin_call_finish(struct cw_pin_call *call, int result);
void cw_pin_call_cancel(struct cw_pin_call *call);

/* Moves the call from its current queue, if any, to `queue`, which may be NULL. */
void cw_pin_call_enqueue(struct cw_pin_call *call, struct cw_pin_calls *queue);
