/* The source's start, and the check that keeps all else in step with the pins. */
#include <string.h>

#include "base/events.h"
#include "base/json.h"
#include "base/log.h"
#include "source/pin/change.h"
#include "source/pin/domains.h"
#include "source/pin/job.h"
#include "source/pin/labels.h"
#include "source/pin/list.h"
#include "source/pin/managers.h"
#include "source/pin/pin.h"
#include "source/pin/record.h"
#include "source/pin/reload.h"
#include "source/pin/tracking.h"

static CW_CALLBACK(step, pins)
{
	cw_pins_tell_managers(pins);
	cw_pin_jobs_step(pins);
}

static void read_workloads(struct cw_pins *pins)
{
	if (pins->has_read_workloads)
		(void)cw_pins_reload(pins, 0, &(struct cw_error){ "" });
	else
		cw_pins_take_up_workloads(pins);
}

static void check(struct cw_pins *pins)
{
	bool has_problem = false;
	struct cw_error error;

	if (pins->config.only_tries)
		return;
	cw_pins_foreach(pin, pins) {
		if (cw_pin_is_in_force(pin)) {
			cw_pin_follow_domain(pin);
			cw_pin_attach(pin, 0);
		}
		has_problem |= *pin->manager_problem.message != '\0';
		pin->is_untold |= *pin->manager_problem.message && !pin->is_calling;
	}
	if (cw_pins_may_write(pins) && CW_TAKE(pins->must_read_workloads, false))
		read_workloads(pins);
	cw_containers_foreach(containers, pins)
		cw_containers_poll(containers);
	cw_pins_step_soon(pins);

	if (cw_pins_save(pins, &error) < 0) {
		if (cw_retry_failed(&pins->check))
			cw_log_warning("%s; will keep trying", error.message);
	} else if (!has_problem) {
		(void)cw_retry_succeeded(&pins->check);
	}
}

static CW_CALLBACK(on_check_time, pins)
{
	check(pins);
}

static CW_CALLBACK(on_period, context)
{
	struct cw_pins *pins = context;

	/* Someone may have removed a drop-in, so write each one again if it differs. */
	cw_pins_foreach(pin, pins) {
		const struct cw_pin_kind_ops *ops = cw_pin_ops(pin);
		struct cw_error error;
		int r;

		if (!ops->record || !pins->is_synced || !cw_pins_may_write(pins) ||
		    !cw_pin_is_in_force(pin) || cw_pin_is_unsettled(pin))
			continue;
		r = ops->record(pins, &pin->terms.spec.workload, &error);
		pin->is_untold = r != 0 || pin->may_leave || pin->terms.binds_memory;
		pin->must_reload |= r > 0;
	}
	check(pins);
	cw_pins_retry_declarations(pins);
}

void cw_pins_check_soon(struct cw_pins *pins)
{
	cw_retry_now(&pins->check);
}

void cw_pins_go_on(struct cw_pins *pins)
{
	if (!TAILQ_EMPTY(&pins->jobs))
		cw_pins_step_soon(pins);
}

void cw_pins_follow(struct cw_pins *pins, const struct cw_identity *identity,
		    const struct cw_holding *outcome)
{
	cw_pins_foreach(pin, pins) {
		struct cw_cpuset before = pin->terms.cpus;

		if (!cw_pin_is_in_force(pin) ||
		    strcmp(pin->terms.spec.workload.text, identity->pod_uid) != 0)
			continue;
		cw_pin_terms_take(&pin->terms, outcome);
		cw_pin_log_cpus(pin, &before);
		pin->is_untold = true;
		cw_pins_check_soon(pins);
	}
}

void cw_pins_doubt(struct cw_pins *pins, uint64_t cgroup_id)
{
	cw_pins_foreach(pin, pins)
		if (pin->cgroup_id == cgroup_id && cw_pin_ops(pin)->tell) {
			pin->is_untold = true;
			cw_pins_step_soon(pins);
		}
}

bool cw_pins_are_being_told(const struct cw_pins *pins)
{
	return cw_bus_call_is_pending(&pins->reloader.query.call);
}

void cw_pins_reload_later(struct cw_pins *pins)
{
	pins->must_read_workloads = true;
}

int cw_pins_adopt(struct cw_pins *pins, struct cw_cgroup_events *events, struct cw_error *error)
{
	int r = cw_pins_hold_recorded(pins, error);

	if (r < 0)
		return r;
	pins->listener =
		(struct cw_cgroup_listener){ cw_pins_take_event, cw_pins_scan, .context = pins };
	if (events)
		cw_cgroup_events_listen(events, &pins->listener);
	cw_pins_scan(pins);
	return 0;
}

void cw_pins_start(struct cw_pins *pins)
{
	pins->is_synced = pins->must_read_workloads = true;
	check(pins);
	if (pins->must_read_workloads)
		cw_pins_mark_started(pins);
}

/* Shows a set-aside declaration's problem on its existing pin, or else as an entry of its own. */
static void add_set_aside(json_t *list, const struct cw_declaration *one)
{
	json_t *problem = cw_json_from_text(one->problem.message), *each;
	size_t i;

	json_array_foreach(list, i, each)
		if (strcmp(cw_json_text(each, "target"), one->spec.workload.text) == 0) {
			(void)json_object_set_new(each, "problem", problem);
			return;
		}
	(void)json_array_append_new(list,
				    json_pack("{ss ss ss sb so}", "target", one->spec.workload.text,
					      "origin", cw_pin_origin_name(CW_PIN_BY_FILE), "cpus",
					      "", "running", false, "problem", problem));
}

json_t *cw_pins_json(const struct cw_pins *pins)
{
	json_t *list = json_array();

	cw_pins_foreach(pin, pins)
		if (cw_pin_is_in_force(pin) || !cw_pins_find(pins, &pin->terms.spec.workload))
			(void)json_array_append_new(list, cw_pin_json(pin, &pin->terms));
	cw_workloads_foreach(one, &pins->declared)
		if (*one->problem.message)
			add_set_aside(list, one);
	return list;
}

static int add_subject(const struct cw_pin *pin, struct cw_subjects *subjects)
{
	const struct cw_identity identity = cw_pin_identity(&pin->terms.spec.workload);
	const struct cw_holding *outcome = &pin->terms.outcome;
	struct cw_subject *subject = cw_subjects_get(subjects, &identity);

	if (!subject)
		return -ENOMEM;
	subject->cgroup = pin->terms.cgroup;
	subject->own = outcome->cpus.own;
	subject->mixed = outcome->cpus.mixed;
	subject->shortage = *outcome->shortage.message ? outcome->shortage.message : NULL;
	if (*pin->why_elsewhere.message)
		subject->why_elsewhere = pin->why_elsewhere.message;
	else if (!*pin->terms.cgroup && *pin->cgroup_problem.message)
		subject->why_elsewhere = pin->cgroup_problem.message;
	return 0;
}

int cw_pins_add_subjects(const struct cw_pins *pins, struct cw_subjects *subjects)
{
	cw_pins_foreach(pin, pins)
		if (cw_pin_is_in_force(pin) && add_subject(pin, subjects) < 0)
			return -ENOMEM;
	cw_workloads_foreach(one, &pins->declared) {
		const struct cw_identity identity = cw_pin_identity(&one->spec.workload);
		struct cw_subject *subject;

		if (!*one->problem.message || cw_pins_find(pins, &one->spec.workload))
			continue;
		subject = cw_subjects_get(subjects, &identity);
		if (!subject)
			return -ENOMEM;
		subject->shortage = one->problem.message;
	}
	return 0;
}

const char *cw_pins_workloads_problem(const struct cw_pins *pins)
{
	return *pins->workloads_problem.message ? pins->workloads_problem.message : NULL;
}

int cw_pins_new(struct event_base *base, const struct cw_pins_config *config,
		struct cw_pins **result, struct cw_error *error)
{
	CW_AUTO(cw_pins_free)
	struct cw_pins *pins = cw_pins_make(base, config, step, on_check_time);
	CW_AUTO(cw_workloads_clear) struct cw_workloads workloads = { 0 };
	int r;

	if (!pins || (!config->only_tries && !(pins->period_timer = cw_event_every(
						       base, config->period_ns, on_period, pins))))
		return cw_fail_oom(error);
	for (enum cw_pin_kind kind = 0; kind < CW_PIN_KIND_COUNT; kind++) {
		const struct cw_engine_info *engine = cw_pin_kind_of(kind)->engine;

		if (engine && !(pins->containers[kind] =
					cw_containers_new(pins, kind, engine, cw_labels_review)))
			return cw_fail_oom(error);
	}

	r = cw_pins_load(pins, error);
	if (r < 0)
		return r;
	cw_pins_read_domains(pins);
	/* A bad file must not leave the pins on record without an agent. */
	if (!config->tolerates_bad_workloads && TAILQ_EMPTY(&pins->list))
		r = cw_workloads_read(&workloads, config->workloads,
				      config->workloads_may_be_missing, error);
	if (r < 0)
		return cw_is_shortage(r) ? r : -CW_EUSAGE;
	*result = CW_TAKE_PTR(pins);
	return 0;
}
