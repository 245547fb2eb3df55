/* Undoes every pin, on an event loop of its own. */
#include "base/clock.h"
#include "base/events.h"
#include "source/pin/list.h"
#include "source/pin/managers.h"
#include "source/pin/orphans.h"
#include "source/pin/record.h"

#define SYSTEMD_TIMEOUT_NS (25 * CW_SECOND)

static bool always(CW_UNUSED void *context)
{
	return true;
}

static void nothing(CW_UNUSED void *context)
{
}

static CW_CALLBACK(wake, context)
{
	nothing(context);
}

static bool is_unsettled(const struct cw_pins *pins)
{
	cw_pins_foreach(pin, pins)
		if (cw_pin_is_unsettled(pin))
			return true;
	return false;
}

static int uninstall(struct event_base *base, const struct cw_pins_config *config,
		     struct cw_error *error)
{
	CW_AUTO(cw_pins_free) struct cw_pins *pins = cw_pins_make(base, config, wake, wake);
	int r = pins ? cw_pins_load(pins, error) : cw_fail_oom(error), count = 0;
	const struct cw_pin *left;

	if (r < 0)
		return r;
	pins->is_synced = true;
	cw_pins_adopt_orphans(pins);
	cw_pins_foreach(pin, pins) {
		pin->terms.state = CW_PIN_LEAVING;
		/* An earlier attempt may have ended before its reload. */
		pin->is_untold = pin->must_reload = true;
		count++;
	}
	for (cw_pins_tell_managers(pins); is_unsettled(pins); cw_pins_tell_managers(pins))
		if (event_base_loop(base, EVLOOP_ONCE) != 0)
			return cw_fail(error, -EIO, "the event loop has failed");

	left = TAILQ_FIRST(&pins->list);
	if (left)
		return cw_fail(error, -EIO, "cannot put %s back: %s; run uninstall again",
			       left->terms.spec.workload.text, left->manager_problem.message);
	return cw_pins_remove_record(config->data_dir, error) ?: count;
}

int cw_pins_uninstall(const struct cw_hierarchy *hierarchy, const struct cw_trees *trees,
		      const char *data_dir, struct cw_error *error)
{
	struct event_base *base = event_base_new();
	struct cw_pins_config config = {
		.hierarchy = hierarchy,
		.trees = trees,
		.bus = base ? cw_bus_new(base, SYSTEMD_TIMEOUT_NS) : NULL,
		.data_dir = data_dir,
		.may_write = always,
		.cgroups_changed = nothing,
	};
	int r = config.bus ? uninstall(base, &config, error) : cw_fail_oom(error);

	cw_bus_free(&config.bus);
	if (base)
		event_base_free(base);
	return r;
}
