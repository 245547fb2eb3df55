#include "source/pin/list.h"

#include "base/clock.h"
#include "base/events.h"
#include "source/pin/containers.h"
#include "source/pin/job.h"
#include "source/pin/pin.h"

#define CHECK_BACKOFF CW_BACKOFF(100 * CW_MILLISECOND, 30 * CW_SECOND)

struct cw_pins *cw_pins_make(struct event_base *base, const struct cw_pins_config *config,
			     event_callback_fn step, event_callback_fn check)
{
	CW_AUTO(cw_pins_free) struct cw_pins *pins = malloc(sizeof(*pins));

	if (!pins)
		return NULL;
	*pins = (struct cw_pins){
		.config = *config,
		.base = base,
		.former = json_object(),
		.step = evtimer_new(base, step, pins),
		.set_up_timer = evtimer_new(base, check, pins),
	};
	TAILQ_INIT(&pins->list);
	TAILQ_INIT(&pins->jobs);
	TAILQ_INIT(&pins->reloader.waiting);
	TAILQ_INIT(&pins->reloader.included);
	if (!pins->former || !pins->step || !pins->set_up_timer ||
	    cw_retry_init(&pins->check, base, CHECK_BACKOFF, check, pins) < 0)
		return NULL;
	return CW_TAKE_PTR(pins);
}

void cw_pins_free(struct cw_pins **pointer)
{
	struct cw_pins *pins = *pointer;

	if (!pins)
		return;
	cw_tailq_foreach_safe(job, &pins->jobs, link)
		cw_pin_job_free(&job);
	cw_tailq_foreach_safe(pin, &pins->list, link)
		cw_pin_free(&pin);
	for (enum cw_pin_kind kind = 0; kind < CW_PIN_KIND_COUNT; kind++)
		cw_containers_free(&pins->containers[kind]);
	cw_bus_call_cancel(&pins->reloader.query.call);
	cw_device_filters_put_back(&pins->reloader.filters, false);
	cw_affinities_restore(&pins->reloader.affinities);
	cw_event_free(&pins->reloader.timer);
	cw_workloads_clear(&pins->declared);
	cw_retry_clear(&pins->check);
	cw_event_free(&pins->step);
	cw_event_free(&pins->set_up_timer);
	cw_event_free(&pins->period_timer);
	json_decref(pins->former);
	json_decref(pins->saved);
	cw_free(pointer);
}
