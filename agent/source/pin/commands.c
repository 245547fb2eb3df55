/* The commands `pin` and `unpin`. */
#include <string.h>

#include "base/clock.h"
#include "source/pin/change.h"
#include "source/pin/job.h"
#include "source/pin/pin.h"

static int check_origin(const struct cw_pin *pin, struct cw_error *error)
{
	if (!pin || pin->terms.origin != CW_PIN_BY_FILE)
		return 0;
	return cw_fail(error, -EPERM, "%s is declared in %s; change it there, and reload the agent",
		       pin->terms.spec.workload.text, pin->pins->config.workloads);
}

static int pin(struct cw_pin_job *job, struct cw_error *error)
{
	CW_AUTO(cw_pin_change_clear)
	struct cw_pin_change change = { job->pins, cw_pin_job_warnings(job),
					.is_trial = job->is_trial };
	const struct cw_pin_call *question = job->questions;
	struct cw_pin *known = cw_pins_find(job->pins, &question->found.workload);
	struct cw_pin_edit *edit;
	int r;

	if (question->result < 0)
		return cw_fail(error, question->result, "%s", question->error.message);
	job->spec.workload = question->found.workload;
	edit = cw_pin_change_set(&change, known, &job->spec, CW_PIN_BY_COMMAND, &question->found);
	if (!edit)
		return cw_fail_oom(error);
	r = check_origin(known, error) ?: cw_pin_edit_locate_devices(edit, error);
	r = r ?: cw_pin_change_commit(&change, error);
	if (r < 0)
		return r;
	job->result.is_pin = true;
	(void)json_object_update_new(
		job->result.reply,
		cw_pin_json(edit->pin, job->is_trial ? &edit->terms : &edit->pin->terms));
	return 0;
}

static void describe_pinned(struct cw_pin_job *job)
{
	const struct cw_pin *pin = cw_pins_find(job->pins, &job->spec.workload);

	if (!pin || job->is_trial)
		return;
	job->result.cgroup_id = pin->cgroup_id;
	(void)json_object_update_new(job->result.reply, cw_pin_json(pin, &pin->terms));
}

int cw_pins_pin(struct cw_pins *pins, const struct cw_pin_spec *spec, bool is_trial,
		uint64_t ticket, struct cw_error *error)
{
	struct cw_pin_job *job = cw_pin_job_new(pins, ticket, 1, CW_PIN_PATIENCE_NS);

	if (!job)
		return cw_fail_oom(error);
	job->carry_out = pin;
	job->describe = describe_pinned;
	job->spec = *spec;
	job->is_trial = is_trial;
	cw_pin_job_ask(job, 0, &spec->workload, false);
	return 0;
}

static int unpin(struct cw_pin_job *job, struct cw_error *error)
{
	CW_AUTO(cw_pin_change_clear) struct cw_pin_change change = { .pins = job->pins };
	const struct cw_pin_call *question = job->questions;
	const char *name = job->spec.workload.text;
	struct cw_pin *pin = cw_pins_find(job->pins, &job->spec.workload)
				     ?: cw_pins_find(job->pins, &question->found.workload);
	int r = check_origin(pin, error);

	if (r < 0)
		return r;
	/* If the manager cannot be reached, it would give the same CPUs again at the next start. */
	if (question->result == -ETIMEDOUT)
		return cw_fail(error, question->result, "%s", question->error.message);
	if (!pin)
		return cw_fail(error, -ENOENT, "%s is not pinned; see 'cpuwarden status'", name);
	if (pin->terms.origin == CW_PIN_BY_LABEL && pin->cgroup_id)
		return cw_fail(error, -EPERM,
			       "%s is pinned by its label; make the container again without it",
			       name);

	(void)json_object_update_new(job->result.reply, cw_pin_json(pin, &pin->terms));
	(void)cw_pin_change_remove(&change, pin);
	r = cw_pin_change_commit(&change, error);
	if (r == 0 && cw_pin_is_in_force(pin))
		cw_pin_job_warn(job, "its pin by name ends, but its label pins it from now on");
	return r;
}

int cw_pins_unpin(struct cw_pins *pins, const struct cw_pin_workload *workload, uint64_t ticket,
		  struct cw_error *error)
{
	struct cw_pin_job *job = cw_pin_job_new(pins, ticket, 1, CW_PIN_PATIENCE_NS);

	if (!job)
		return cw_fail_oom(error);
	job->carry_out = unpin;
	job->spec.workload = *workload;
	cw_pin_job_ask(job, 0, workload, true);
	return 0;
}
