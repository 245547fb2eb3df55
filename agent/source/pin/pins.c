/* The source's start, and the check that keeps all else in step with the ledger. */
#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/index.h"
#include "base/log.h"
#include "source/pin/internal.h"
#include "source/pin/workloads.h"

int cw_pins_persist(struct cw_pins *pins, struct cw_error *error)
{
	int r = cw_pins_save(pins, error);

	return r < 0 || !cw_pins_may_write(pins) ? r : cw_pins_tell_systemd(pins, error);
}

void cw_pins_check(struct cw_pins *pins)
{
	struct cw_error error;
	int r;

	/* A stopped container that never had CPUs needs none until it starts again. */
	cw_pins_foreach(pin, pins) {
		if (pin->origin != CW_PIN_BY_LABEL || pin->cgroup_id)
			cw_pin_settle(pin);
		cw_pin_follow(pin, 0);
	}
	if (pins->must_read_workloads && cw_pins_may_write(pins) &&
	    cw_pins_reload(pins, &error) < 0)
		cw_log_error("%s", error.message);
	r = cw_pins_persist(pins, &error);
	if (r < 0 && !pins->is_failing)
		cw_log_warning("%s; will keep trying", error.message);
	pins->is_failing = r < 0;
	cw_containers_poll(&pins->docker);
	cw_containers_poll(&pins->podman);
}

/* A check that the kernel refuses calls for another, and that must not keep the agent busy. */
static CW_CALLBACK(check, context)
{
	struct cw_pins *pins = context;
	uint64_t delay_ns;

	(void)event_del(pins->check_timer);
	cw_pins_check(pins);
	if (!evtimer_pending(pins->check_timer, NULL)) {
		cw_backoff_reset(&pins->check_backoff);
		return;
	}
	delay_ns = cw_backoff_next(&pins->check_backoff);
	(void)event_del(pins->check_timer);
	(void)event_add(pins->check_timer, CW_TIMEVAL(delay_ns));
}

void cw_pins_check_soon(struct cw_pins *pins)
{
	event_active(pins->check_timer, EV_TIMEOUT, 0);
}

void cw_pins_follow_ledger(struct cw_pins *pins)
{
	cw_pins_foreach(pin, pins) {
		struct cw_cpuset held = cw_pin_held(pin);

		if (*pin->shortage.message || !cw_cpuset_equal(&held, &pin->cpus))
			cw_pins_check_soon(pins);
	}
}

void cw_pins_reload_later(struct cw_pins *pins)
{
	pins->must_read_workloads = true;
}

void cw_pins_adopt(struct cw_pins *pins, struct cw_cgroup_events *events)
{
	cw_pins_foreach(pin, pins) {
		const struct cw_request found = { CW_REQUEST_POD_FOUND,
						  .pod_uid = pin->spec.workload.text };

		(void)cw_emit(&pins->config.sink, &found, NULL);
		(void)cw_pin_reclaim(pin);
	}
	pins->listener =
		(struct cw_cgroup_listener){ cw_pins_take_event, cw_pins_scan, .context = pins };
	cw_cgroup_events_listen(events, &pins->listener);
	cw_pins_scan(pins);
}

json_t *cw_pins_json(const struct cw_pins *pins)
{
	json_t *list = json_array();

	cw_pins_foreach(pin, pins)
		(void)json_array_append_new(list, cw_pin_json(pin));
	return list;
}

uint64_t cw_pins_cgroup_id(const struct cw_pins *pins, const char *workload)
{
	cw_pins_foreach(pin, pins)
		if (strcmp(pin->spec.workload.text, workload) == 0)
			return pin->cgroup_id;
	return 0;
}

const char **cw_pins_cgroups(const struct cw_pins *pins)
{
	const char **paths;
	size_t count = 0;

	cw_pins_foreach(pin, pins)
		count++;
	paths = calloc(count + 1, sizeof(*paths));
	count = 0;
	cw_pins_foreach(pin, pins)
		if (paths && *pin->cgroup)
			paths[count++] = pin->cgroup;
	return paths;
}

struct cw_pins *cw_pins_make(const struct cw_pins_config *config)
{
	CW_AUTO_FREE struct cw_pins *pins = malloc(sizeof(*pins));

	if (!pins)
		return NULL;
	*pins = (struct cw_pins){ .config = *config, .former = json_object() };
	TAILQ_INIT(&pins->list);
	return pins->former ? CW_TAKE_PTR(pins) : NULL;
}

int cw_pins_new(struct event_base *base, const struct cw_pins_config *config,
		struct cw_pins **result, struct cw_error *error)
{
	CW_AUTO(cw_pins_free) struct cw_pins *pins = cw_pins_make(config);
	CW_AUTO(cw_workloads_clear) struct cw_workloads workloads = { 0 };
	int r;

	if (!pins)
		return cw_fail_oom(error);
	pins->must_read_workloads = true;
	pins->check_backoff = CW_BACKOFF(10 * CW_MILLISECOND, 30 * CW_SECOND);
	pins->check_timer = evtimer_new(base, check, pins);
	pins->set_up_timer = evtimer_new(base, check, pins);
	pins->period_timer = cw_event_every(base, config->period_ns, check, pins);
	if (!pins->check_timer || !pins->set_up_timer || !pins->period_timer ||
	    cw_containers_init(&pins->docker, pins, CW_PIN_DOCKER, base) < 0 ||
	    cw_containers_init(&pins->podman, pins, CW_PIN_PODMAN, base) < 0)
		return cw_fail_oom(error);

	r = cw_workloads_read(&workloads, config->workloads, config->workloads_may_be_missing,
			      error);
	if (r < 0 && !config->tolerates_bad_workloads)
		return cw_is_shortage(r) ? r : -CW_EUSAGE;
	r = cw_pins_load(pins, error);
	if (r == 0)
		*result = CW_TAKE_PTR(pins);
	return r;
}

void cw_pins_free(struct cw_pins **pointer)
{
	struct cw_pins *pins = *pointer;

	if (!pins)
		return;
	cw_tailq_foreach_safe(pin, &pins->list, link)
		cw_pin_free(&pin);
	cw_containers_clear(&pins->docker);
	cw_containers_clear(&pins->podman);
	cw_event_free(&pins->check_timer);
	cw_event_free(&pins->set_up_timer);
	cw_event_free(&pins->period_timer);
	json_decref(pins->former);
	json_decref(pins->saved);
	cw_free(pointer);
}
