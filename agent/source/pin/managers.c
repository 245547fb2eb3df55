#include "source/pin/managers.h"

#include "source/pin/call.h"
#include "source/pin/change.h"
#include "source/pin/containers.h"
#include "source/pin/kind.h"
#include "source/pin/pin.h"
#include "source/pin/tracking.h"

/* Frees a pin that has been put back. Other pins may have been waiting for its cgroup. */
static void see_out(struct cw_pin *pin)
{
	struct cw_pins *pins = pin->pins;
	struct cw_containers *containers = pins->containers[pin->terms.spec.workload.kind];

	cw_pin_free(&pin);
	cw_pins_announce_cgroups(pins);
	cw_pins_foreach(other, pins)
		if (cw_pin_is_in_force(other) && !other->cgroup_id)
			cw_pin_attach(other, 0);
	if (containers)
		cw_containers_review(containers);
}

static void take_findings(struct cw_pin *pin, const struct cw_pin_findings *found)
{
	cw_pin_set_problem(pin, &pin->why_elsewhere,
			   *found->why_elsewhere.message ? &found->why_elsewhere : NULL);
	pin->may_leave = found->may_leave;
	if (cw_pin_terms_take_memory(&pin->terms, found))
		cw_pin_restate(pin, &pin->terms);
	if (CW_TAKE(pin->terms.delegates, found->delegates) != found->delegates) {
		cw_pin_detach(pin);
		cw_retry_now(&pin->pins->check);
	}
	cw_pin_move(pin, found->cgroup);
	cw_pin_attach(pin, 0);
}

/* Returns false if the pin is gone. */
static bool take_result(struct cw_pin *pin)
{
	const struct cw_pin_call *call = &pin->call;

	if (!pin->is_calling || call->is_pending)
		return true;
	pin->is_calling = false;
	cw_pin_set_problem(pin, &pin->manager_problem, call->result < 0 ? &call->error : NULL);
	if (call->result == 0 && !cw_pin_is_in_force(pin)) {
		see_out(pin);
		return false;
	}
	if (*call->found.cgroup && cw_pin_is_in_force(pin))
		take_findings(pin, &call->found);
	/* These three errors are not transient, so they are retried only at the next period. */
	if (call->result < 0 && call->result != -ENOENT && call->result != -EEXIST &&
	    call->result != -EOPNOTSUPP)
		cw_retry_later(&pin->pins->check);
	return true;
}

static void begin_call(struct cw_pin *pin)
{
	const struct cw_pin_kind_ops *ops = cw_pin_ops(pin);
	void (*order)(struct cw_pin_call *) = cw_pin_is_in_force(pin) ? ops->tell : ops->restore;

	if (pin->is_calling || !pin->pins->is_synced || !cw_pins_may_write(pin->pins) ||
	    !CW_TAKE(pin->is_untold, false) || !order)
		return;
	cw_pin_call_begin(&pin->call, pin->pins, &pin->terms.spec.workload);
	pin->call.pin = pin;
	pin->is_calling = true;
	order(&pin->call);
}

void cw_pins_tell_managers(struct cw_pins *pins)
{
	cw_tailq_foreach_safe(pin, &pins->list, link) {
		if (!take_result(pin))
			continue;
		begin_call(pin);
		(void)take_result(pin);
	}
}
