#include "source/pin/call.h"

#include "base/clock.h"

void cw_pin_call_enqueue(struct cw_pin_call *call, struct cw_pin_calls *queue)
{
	if (call->queue)
		TAILQ_REMOVE(call->queue, call, link);
	call->queue = queue;
	if (queue)
		TAILQ_INSERT_TAIL(queue, call, link);
}

void cw_pin_call_cancel(struct cw_pin_call *call)
{
	cw_pin_call_enqueue(call, NULL);
	cw_bus_call_cancel(&call->query.call);
	cw_unit_change_cancel(&call->change);
	call->is_pending = false;
}

void cw_pin_call_begin(struct cw_pin_call *call, struct cw_pins *pins,
		       const struct cw_pin_workload *workload)
{
	cw_pin_call_cancel(call);
	*call = (struct cw_pin_call){
		.pins = pins,
		.begun_ns = cw_now(),
		.is_pending = true,
		.found.workload = *workload,
	};
}

void cw_pin_call_finish(struct cw_pin_call *call, int result)
{
	cw_pin_call_cancel(call);
	call->result = call->is_optional ? 0 : result;
	cw_pins_step_soon(call->pins);
}
