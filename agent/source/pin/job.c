#include "source/pin/job.h"

#include "base/clock.h"
#include "base/events.h"
#include "base/json.h"
#include "source/pin/call.h"
#include "source/pin/kind.h"
#include "source/pin/managers.h"

/* The start need not wait long, since the managers are still told after the job has finished. */
#define START_PATIENCE_NS (10 * CW_SECOND)

static CW_CALLBACK(on_deadline, context)
{
	struct cw_pin_job *job = context;

	job->is_overdue = true;
	cw_pins_step_soon(job->pins);
}

struct cw_pin_job *cw_pin_job_new(struct cw_pins *pins, uint64_t ticket, size_t question_count,
				  uint64_t patience_ns)
{
	CW_AUTO(cw_pin_job_free)
	struct cw_pin_job *job = calloc(1, sizeof(*job) + question_count * sizeof(*job->questions));

	if (!job)
		return NULL;
	job->pins = pins;
	TAILQ_INSERT_TAIL(&pins->jobs, job, link);
	job->question_count = question_count;
	job->begun_ns = cw_now();
	job->result.ticket = ticket;
	job->result.reply = json_pack("{s[]}", "warnings");
	job->deadline = evtimer_new(pins->base, on_deadline, job);
	if (!job->result.reply || !job->deadline ||
	    event_add(job->deadline, CW_TIMEVAL(patience_ns)) < 0)
		return NULL;
	cw_pins_step_soon(pins);
	return CW_TAKE_PTR(job);
}

void cw_pin_job_free(struct cw_pin_job **pointer)
{
	struct cw_pin_job *job = *pointer;

	if (!job)
		return;
	for (size_t i = 0; i < job->question_count; i++)
		cw_pin_call_cancel(&job->questions[i]);
	TAILQ_REMOVE(&job->pins->jobs, job, link);
	cw_event_free(&job->deadline);
	cw_workloads_clear(&job->workloads);
	json_decref(job->result.reply);
	cw_free(pointer);
}

void cw_pin_job_ask(struct cw_pin_job *job, size_t index, const struct cw_pin_workload *workload,
		    bool may_be_absent)
{
	struct cw_pin_call *call = &job->questions[index];

	cw_pin_call_begin(call, job->pins, workload);
	call->may_be_absent = may_be_absent;
	cw_pin_ops_of(workload)->find(call);
}

json_t *cw_pin_job_warnings(const struct cw_pin_job *job)
{
	return cw_json_at(job->result.reply, "warnings");
}

void cw_pin_job_warn(struct cw_pin_job *job, const char *text)
{
	(void)json_array_append_new(cw_pin_job_warnings(job), cw_json_from_text(text));
}

static bool has_answers(struct cw_pin_job *job)
{
	const struct cw_pins_config *config = &job->pins->config;

	if (job->question_count && !job->is_overdue && config->is_surveying(config->context))
		return false;
	for (size_t i = 0; i < job->question_count; i++) {
		struct cw_pin_call *call = &job->questions[i];

		if (call->is_pending && !job->is_overdue)
			return false;
		if (call->is_pending)
			cw_pin_call_finish(call, cw_fail(&call->error, -ETIMEDOUT,
							 "its manager has not answered in time"));
	}
	return true;
}

static void carry_out(struct cw_pin_job *job)
{
	const struct cw_pins_config *config = &job->pins->config;
	struct cw_pins_result *result = &job->result;

	job->changes_before = job->pins->changes;
	if (result->ticket && !config->is_awaited(config->context, result->ticket))
		result->code = cw_fail(&result->error, -ECANCELED, "its client has given up");
	else if (!job->is_trial && !cw_pins_may_write(job->pins))
		result->code = cw_fail(&result->error, -EPERM, "this agent has been paused");
	else
		result->code = job->carry_out(job, &result->error);
	job->changes_after = job->pins->changes;
	job->is_carried_out = true;
	job->is_overdue = false;
	(void)event_add(job->deadline,
			CW_TIMEVAL(job->is_start ? START_PATIENCE_NS : CW_PIN_PATIENCE_NS));
	cw_pins_tell_managers(job->pins);
}

static bool has_changed(const struct cw_pin_job *job, const struct cw_pin *pin)
{
	return job->is_start ||
	       (pin->change_id > job->changes_before && pin->change_id <= job->changes_after);
}

static bool is_settled(const struct cw_pin_job *job)
{
	cw_pins_foreach(pin, job->pins)
		if (has_changed(job, pin) && cw_pin_is_unsettled(pin) &&
		    !*pin->manager_problem.message)
			return job->is_overdue || !cw_pins_may_write(job->pins);
	return true;
}

static void finish(struct cw_pin_job *job)
{
	const struct cw_pins_config *config = &job->pins->config;

	cw_pins_foreach(pin, job->pins) {
		const char *problem = pin->manager_problem.message;
		struct cw_error text;

		if (!has_changed(job, pin) || (!*problem && !cw_pin_is_unsettled(pin)))
			continue;
		cw_error_format(&text, "%s: %s; the agent will keep trying",
				pin->terms.spec.workload.text,
				*problem ? problem : "its manager has not yet taken the change");
		cw_pin_job_warn(job, text.message);
	}
	if (job->describe)
		job->describe(job);
	if (job->result.ticket)
		config->finished(config->context, &job->result);
	cw_pin_job_free(&job);
}

void cw_pin_jobs_step(struct cw_pins *pins)
{
	cw_tailq_foreach_safe(job, &pins->jobs, link) {
		if (!job->is_carried_out && has_answers(job))
			carry_out(job);
		if (job->is_carried_out && is_settled(job))
			finish(job);
	}
}
