#include "source/pin/declarations.h"

#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "source/pin/change.h"
#include "source/pin/containers.h"
#include "source/pin/orphans.h"
#include "source/pin/pin.h"
#include "source/pin/tracking.h"

static struct cw_pin_call *question_of(struct cw_pin_job *job, const struct cw_declaration *one)
{
	return &job->questions[one - job->workloads.each];
}

bool cw_declaration_is_in_force(const struct cw_pin *pin, const struct cw_declaration *one)
{
	return pin && cw_pin_spec_equal(&pin->terms.spec, &one->spec);
}

static bool is_listed(const struct cw_workloads *workloads, const struct cw_pin *pin)
{
	cw_workloads_foreach(one, workloads)
		if (strcmp(one->spec.workload.text, pin->terms.spec.workload.text) == 0)
			return true;
	return false;
}

/* If the declared workload has been renamed, the pin under its old name; else NULL. */
static struct cw_pin *former_pin(struct cw_pin_job *job, const struct cw_declaration *one)
{
	const char *cgroup = question_of(job, one)->found.cgroup;
	struct cw_pin *pin = *cgroup ? cw_pins_find_by_cgroup(job->pins, cgroup) : NULL;

	if (!pin || pin->terms.origin != CW_PIN_BY_FILE ||
	    pin->terms.spec.workload.kind != one->spec.workload.kind)
		return NULL;
	return is_listed(&job->workloads, pin) ? NULL : pin;
}

/* If a manager has not answered about a declared name, that name could mean any pin of its kind. */
static bool may_be_declared(struct cw_pin_job *job, const struct cw_pin *pin)
{
	cw_workloads_foreach(one, &job->workloads) {
		int answer = question_of(job, one)->result;

		if (former_pin(job, one) == pin ||
		    (one->spec.workload.kind == pin->terms.spec.workload.kind && answer < 0 &&
		     answer != -EOPNOTSUPP))
			return true;
	}
	return is_listed(&job->workloads, pin);
}

/* Adds the declaration's edit, if it needs one. Fails if the manager or a device was not found. */
static int add_declaration(struct cw_pin_job *job, struct cw_pin_change *change,
			   struct cw_declaration *one, struct cw_error *error)
{
	struct cw_pin *pin = cw_pins_find(job->pins, &one->spec.workload) ?: former_pin(job, one);
	const struct cw_pin_call *question = question_of(job, one);
	bool stays = cw_declaration_is_in_force(pin, one);
	struct cw_pin_edit *edit;

	if (stays && pin->terms.origin == CW_PIN_BY_FILE)
		return 0;
	if (question->result < 0)
		return cw_fail(error, question->result, "%s", question->error.message);
	edit = cw_pin_change_set(change, pin, &one->spec, CW_PIN_BY_FILE, &question->found);
	if (!edit)
		return 0;
	edit->source = one;
	edit->may_wait = stays;
	return stays ? 0 : cw_pin_edit_locate_devices(edit, error);
}

static void list_outcomes(struct cw_pin_job *job, const struct cw_pin_change *change)
{
	for (size_t i = 0; i < change->count; i++)
		if (change->edits[i].source)
			(void)json_array_append_new(
				cw_json_at(job->result.reply, "pins"),
				cw_pin_json(change->edits[i].pin, &change->edits[i].terms));
}

static void follow_up(struct cw_pin_job *job, const struct cw_pin_change *change)
{
	if (job->is_trial) {
		list_outcomes(job, change);
		return;
	}
	for (size_t i = 0; i < change->count; i++) {
		const struct cw_pin_terms *terms = &change->edits[i].pin->terms;
		struct cw_containers *containers = job->pins->containers[terms->spec.workload.kind];

		if (terms->state != CW_PIN_IN_FORCE)
			continue;
		cw_pin_attach(change->edits[i].pin, 0);
		if (containers)
			cw_containers_review(containers);
	}
}

/* Why an attempt failed. */
struct fault {
	struct cw_declaration *culprit; /* NULL if it was no declaration's fault */
	bool lacks_cpus;
	struct cw_error error;
};

/* Applies all the declarations that are not set aside, or none of them. */
static int attempt(struct cw_pin_job *job, struct fault *fault)
{
	CW_AUTO(cw_pin_change_clear)
	struct cw_pin_change change = { job->pins, cw_pin_job_warnings(job),
					.is_trial = job->is_trial };
	int r;

	*fault = (struct fault){ 0 };
	cw_pins_foreach(pin, job->pins)
		if (cw_pin_is_in_force(pin) && pin->terms.origin == CW_PIN_BY_FILE &&
		    !job->keeps_unlisted && !may_be_declared(job, pin))
			(void)cw_pin_change_remove(&change, pin);
	cw_workloads_foreach(one, &job->workloads) {
		r = *one->problem.message ? 0 : add_declaration(job, &change, one, &fault->error);
		if (r < 0) {
			fault->culprit = one;
			return r;
		}
	}

	r = cw_pin_change_commit(&change, &fault->error);
	if (r == 0)
		follow_up(job, &change);
	fault->culprit = change.culprit ? change.culprit->source : NULL;
	fault->lacks_cpus = change.lacks_cpus;
	return r;
}

static void describe_fault(const struct cw_declaration *one, const struct cw_error *cause,
			   struct cw_error *text)
{
	cw_field_describe(one->field, text, "%s: %s", one->spec.workload.text, cause->message);
}

/* With `may_wait`, a new pin for which too few CPUs are free is first in line for them. */
static int try_alone(struct cw_pin_job *job, struct cw_declaration *one, bool may_wait,
		     struct fault *fault)
{
	CW_AUTO(cw_pin_change_clear)
	struct cw_pin_change change = { job->pins, .warnings = cw_pin_job_warnings(job) };
	int r;

	*fault = (struct fault){ .culprit = one };
	r = add_declaration(job, &change, one, &fault->error);
	if (r < 0)
		return r;
	if (change.count && may_wait && !cw_pins_find(job->pins, &one->spec.workload))
		change.edits->may_wait = true;
	r = cw_pin_change_commit(&change, &fault->error);
	if (r == 0)
		follow_up(job, &change);
	fault->lacks_cpus = change.lacks_cpus;
	return r;
}

/* A refusal by the kernel names no declaration, so each is then tried alone until one fails. */
static bool find_culprit(struct cw_pin_job *job, struct fault *fault)
{
	if (fault->culprit)
		return true;
	cw_workloads_foreach(one, &job->workloads)
		if (!*one->problem.message && try_alone(job, one, false, fault) < 0)
			return true;
	return false;
}

/* A declaration that lacked CPUs may fit now that the others are settled. */
static void try_again(struct cw_pin_job *job, struct cw_declaration *one)
{
	const struct cw_pin *pin;

	if (try_alone(job, one, true, &(struct fault){ 0 }) < 0)
		return;
	pin = cw_pins_find(job->pins, &one->spec.workload);
	if (pin && cw_cpuset_is_empty(&pin->terms.cpus))
		cw_log_warning("%s", one->problem.message);
	one->problem = (struct cw_error){ "" };
}

/* Sets aside one declaration after another, until the rest can be met. */
static void take_up_what_can_be(struct cw_pin_job *job)
{
	CW_AUTO_FREE bool *lacks_cpus = calloc(job->workloads.count + 1, sizeof(*lacks_cpus));
	struct fault fault;
	int r;

	while ((r = attempt(job, &fault)) < 0 && find_culprit(job, &fault)) {
		describe_fault(fault.culprit, &fault.error, &fault.culprit->problem);
		if (lacks_cpus)
			lacks_cpus[fault.culprit - job->workloads.each] = fault.lacks_cpus;
	}
	cw_workloads_foreach(one, &job->workloads)
		if (lacks_cpus && lacks_cpus[one - job->workloads.each])
			try_again(job, one);
	job->pins->has_failed_removals = r < 0;
}

static bool is_set_aside(const struct cw_pins *pins, const struct cw_declaration *one)
{
	cw_workloads_foreach(earlier, &pins->declared)
		if (*earlier->problem.message && cw_pin_spec_equal(&earlier->spec, &one->spec))
			return true;
	return false;
}

/* A declaration that could not be met before this reload is no reason to refuse it. */
static int take_up_all(struct cw_pin_job *job, struct cw_error *error)
{
	struct fault fault;
	int r;

	while ((r = attempt(job, &fault)) < 0 && fault.culprit &&
	       is_set_aside(job->pins, fault.culprit)) {
		describe_fault(fault.culprit, &fault.error, &fault.culprit->problem);
		cw_pin_job_warn(job, fault.culprit->problem.message);
	}
	if (r < 0 && fault.culprit)
		describe_fault(fault.culprit, &fault.error, error);
	else if (r < 0)
		*error = fault.error;
	return r;
}

/* An alias may turn out to be the unit of another declaration. */
static int resolve_aliases(struct cw_pin_job *job, struct cw_error *error)
{
	cw_workloads_foreach(one, &job->workloads) {
		const struct cw_pin_call *question = question_of(job, one);

		if (question->begun_ns && question->result == 0)
			one->spec.workload = question->found.workload;
	}
	cw_workloads_foreach(one, &job->workloads) {
		one->problem = (struct cw_error){ "" };
		if (cw_workloads_check_unique(&job->workloads, one, &one->problem) < 0 &&
		    !job->is_lenient)
			return cw_fail(error, -EINVAL, "%s", one->problem.message);
	}
	return 0;
}

static void log_new_problems(const struct cw_pins *pins, const struct cw_workloads *workloads)
{
	cw_workloads_foreach(one, workloads) {
		bool is_known = !*one->problem.message;

		cw_workloads_foreach(earlier, &pins->declared)
			is_known |= strcmp(earlier->problem.message, one->problem.message) == 0;
		if (!is_known)
			cw_log_error("%s; will keep trying", one->problem.message);
	}
}

int cw_declarations_take_up(struct cw_pin_job *job, struct cw_error *error)
{
	struct cw_pins *pins = job->pins;
	const json_t *warning;
	size_t i;
	int r;

	/* A later reading of the files has already been applied. */
	if (pins->declared_ns > job->begun_ns)
		return 0;
	r = resolve_aliases(job, error);
	if (r == 0 && job->is_lenient)
		take_up_what_can_be(job);
	else if (r == 0)
		r = take_up_all(job, error);
	if (r < 0)
		return cw_fail(error, r, "%s; the pins stay as they were", error->message);

	log_new_problems(pins, &job->workloads);
	json_array_foreach(cw_pin_job_warnings(job), i, warning)
		if (i >= json_array_size(job->workloads.remarks))
			cw_log_warning("%s", json_string_value(warning));
	pins->has_failed_removals &= job->is_lenient;
	pins->keeps_unlisted = job->keeps_unlisted;
	/* A retry has only copies of the declarations; the documents stay in `pins->declared`. */
	if (CW_TAKE(pins->declared_ns, job->begun_ns) == job->begun_ns)
		job->workloads.each = CW_TAKE(pins->declared.each, job->workloads.each);
	else
		job->workloads = CW_TAKE(pins->declared, job->workloads);
	if (!CW_TAKE(pins->has_read_workloads, true))
		cw_pins_adopt_orphans(pins);
	return 0;
}

int cw_declarations_try(struct cw_pin_job *job, struct cw_error *error)
{
	json_t *reply = job->result.reply;
	struct fault fault;
	int r;

	if (json_object_update_new(reply, json_pack("{s[] s[]}", "pins", "refusals")) < 0)
		return cw_fail_oom(error);
	(void)resolve_aliases(job, error);
	while ((r = attempt(job, &fault)) < 0 && fault.culprit)
		describe_fault(fault.culprit, &fault.error, &fault.culprit->problem);
	cw_workloads_foreach(one, &job->workloads)
		if (*one->problem.message)
			(void)json_array_append_new(cw_json_at(reply, "refusals"),
						    cw_json_from_text(one->problem.message));
	*error = fault.error;
	return r;
}
