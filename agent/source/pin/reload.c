#include "source/pin/reload.h"

#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "source/pin/declarations.h"
#include "source/pin/pin.h"

/* A hung manager must not delay the other declarations, or the agent's readiness, for long. */
#define START_PATIENCE_NS (5 * CW_SECOND)

/* Declarations are sorted by name, so that their order in the files does not affect placement. */
static int compare_declarations(const void *left, const void *right)
{
	const struct cw_pin_spec *a = &((const struct cw_declaration *)left)->spec;
	const struct cw_pin_spec *b = &((const struct cw_declaration *)right)->spec;

	return strcmp(a->workload.text, b->workload.text);
}

/* Takes ownership of `workloads`. Returns NULL if out of memory. */
static struct cw_pin_job *begin(struct cw_pins *pins, struct cw_workloads *workloads,
				uint64_t ticket, uint64_t patience_ns)
{
	struct cw_pin_job *job = cw_pin_job_new(pins, ticket, workloads->count, patience_ns);
	const json_t *remark;
	size_t i;

	if (!job)
		return NULL;
	job->carry_out = cw_declarations_take_up;
	job->workloads = CW_TAKE(*workloads, (struct cw_workloads){ 0 });
	json_array_foreach(job->workloads.remarks, i, remark) {
		cw_log_warning("%s", json_string_value(remark));
		cw_pin_job_warn(job, json_string_value(remark));
	}
	if (job->workloads.each)
		qsort(job->workloads.each, job->workloads.count, sizeof(*job->workloads.each),
		      compare_declarations);
	cw_workloads_foreach(one, &job->workloads)
		if (!cw_declaration_is_in_force(cw_pins_find(pins, &one->spec.workload), one))
			cw_pin_job_ask(job, (size_t)(one - job->workloads.each),
				       &one->spec.workload, true);
	return job;
}

static int read_files(const struct cw_pins *pins, struct cw_workloads *workloads,
		      struct cw_error *error)
{
	return cw_workloads_read(workloads, pins->config.workloads,
				 pins->config.workloads_may_be_missing, error);
}

static void log_result(struct cw_pin_job *job)
{
	job->pins->workloads_problem =
		job->result.code < 0 ? job->result.error : (struct cw_error){ "" };
	if (job->result.code < 0)
		cw_log_error("%s", job->result.error.message);
	else
		cw_log_info("reloaded %s", job->pins->config.workloads);
}

int cw_pins_reload(struct cw_pins *pins, uint64_t ticket, struct cw_error *error)
{
	CW_AUTO(cw_workloads_clear) struct cw_workloads workloads = { 0 };
	int r = read_files(pins, &workloads, error);
	struct cw_pin_job *job = r < 0 ? NULL : begin(pins, &workloads, ticket, CW_PIN_PATIENCE_NS);

	if (job) {
		job->describe = log_result;
		return 0;
	}
	r = cw_fail(error, r ?: -ENOMEM, "%s; the pins stay as they were",
		    r < 0 ? error->message : "out of memory");
	cw_log_error("%s", error->message);
	pins->workloads_problem = *error;
	return r;
}

int cw_pins_try_workloads(struct cw_pins *pins, const char *path, uint64_t ticket,
			  struct cw_error *error)
{
	CW_AUTO(cw_workloads_clear) struct cw_workloads workloads = { 0 };
	int r = cw_workloads_read(&workloads, path, false, error);
	struct cw_pin_job *job;

	if (r < 0)
		return r;
	/* The client has read the files too, so it already has these remarks. */
	json_decref(CW_TAKE_PTR(workloads.remarks));
	job = begin(pins, &workloads, ticket, CW_PIN_PATIENCE_NS);
	if (!job)
		return cw_fail_oom(error);
	job->carry_out = cw_declarations_try;
	job->is_trial = job->is_lenient = true;
	return 0;
}

void cw_pins_mark_started(struct cw_pins *pins)
{
	if (!CW_TAKE(pins->has_started, true))
		pins->config.started(pins->config.context);
}

/* If the agent was paused meanwhile, the files are read again when it resumes. */
static void end_start(struct cw_pin_job *job)
{
	job->pins->must_read_workloads |= job->result.code < 0;
	cw_pins_mark_started(job->pins);
}

void cw_pins_take_up_workloads(struct cw_pins *pins)
{
	CW_AUTO(cw_workloads_clear) struct cw_workloads workloads = { 0 };
	struct cw_error error;
	int r = read_files(pins, &workloads, &error);
	struct cw_pin_job *job = begin(pins, &workloads, 0, START_PATIENCE_NS);

	if (r < 0) {
		cw_error_format(&pins->workloads_problem,
				"%s; no pin is removed until that is mended", error.message);
		cw_log_error("%s", pins->workloads_problem.message);
	}
	if (!job) {
		pins->must_read_workloads = true;
		cw_pins_mark_started(pins);
		return;
	}
	job->is_lenient = job->is_start = true;
	job->keeps_unlisted = r < 0;
	job->describe = end_start;
}

void cw_pins_retry_declarations(struct cw_pins *pins)
{
	CW_AUTO(cw_workloads_clear) struct cw_workloads copy = { .count = pins->declared.count };
	bool is_due = pins->has_failed_removals;
	struct cw_pin_job *job;

	cw_workloads_foreach(one, &pins->declared)
		is_due |= *one->problem.message != '\0';
	if (!is_due || !TAILQ_EMPTY(&pins->jobs) || !cw_pins_may_write(pins))
		return;
	/* The files are not read again, since an edit is to wait for a reload. */
	copy.each = calloc(copy.count + 1, sizeof(*copy.each));
	for (size_t i = 0; copy.each && i < copy.count; i++)
		copy.each[i] = pins->declared.each[i];
	job = copy.each ? begin(pins, &copy, 0, CW_PIN_PATIENCE_NS) : NULL;
	if (!job)
		return;
	job->is_lenient = true;
	job->keeps_unlisted = pins->keeps_unlisted;
	job->begun_ns = pins->declared_ns;
}
