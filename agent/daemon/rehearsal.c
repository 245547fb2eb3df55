#include "daemon/rehearsal.h"

#include <fcntl.h>

#include "allocate/allocator.h"
#include "base/clock.h"
#include "daemon/machine.h"
#include "daemon/survey.h"

#define SYSTEMD_TIMEOUT_NS (20 * CW_SECOND)

struct rehearsal {
	struct event_base *base;
	struct cw_bus *bus;
	struct cw_hierarchy hierarchy;
	struct cw_shield_site site;
	struct cw_ledger *ledger;
	struct cw_allocator *allocator;
	struct cw_pins *pins;
	struct cw_survey survey;
	struct cw_pins_result result;
};

static void rehearsal_clear(struct rehearsal *rehearsal)
{
	cw_pins_free(&rehearsal->pins);
	cw_survey_clear(&rehearsal->survey);
	cw_allocator_free(&rehearsal->allocator);
	cw_ledger_free(&rehearsal->ledger);
	cw_bus_free(&rehearsal->bus);
	cw_close(&rehearsal->site.state_fd);
	if (rehearsal->base)
		event_base_free(rehearsal->base);
}

static int apply_nothing(CW_UNUSED void *context, CW_UNUSED const struct cw_batch *batch,
			 CW_UNUSED const struct cw_decision *decision,
			 CW_UNUSED struct cw_error *error)
{
	return 0;
}

/*
 * Every batch is a trial, except the one that adopts the recorded pins. That one has no cgroups, so
 * there is nothing to track.
 */
static int handle(void *context, const struct cw_request *request, struct cw_answer *answer)
{
	const struct cw_enforcement enforcement = { .apply = apply_nothing };
	struct rehearsal *rehearsal = context;
	struct cw_decision decision;

	if (request->type != CW_REQUEST_BATCH)
		return 0;
	return cw_survey_look(&rehearsal->survey, request->batch, &answer->refusal.error)
		       ?: cw_allocator_transact(rehearsal->allocator, request->batch, &enforcement,
						answer, &decision);
}

static bool never(CW_UNUSED void *context)
{
	return false;
}

static void nothing(CW_UNUSED void *context)
{
}

/* An agent that has stopped may have left its shield up. */
static struct cw_cpuset shielded_cpus(void *rehearsal)
{
	return cw_pools_exclusive(cw_allocator_pools(((struct rehearsal *)rehearsal)->allocator));
}

static bool is_surveying(void *rehearsal)
{
	return cw_survey_is_busy(&((struct rehearsal *)rehearsal)->survey);
}

static void caught_up(void *rehearsal)
{
	cw_pins_go_on(((struct rehearsal *)rehearsal)->pins);
}

static bool is_awaited(CW_UNUSED void *context, CW_UNUSED uint64_t ticket)
{
	return true;
}

static void finished(void *context, const struct cw_pins_result *result)
{
	struct rehearsal *rehearsal = context;

	rehearsal->result = *result;
	json_incref(result->reply);
	(void)event_base_loopbreak(rehearsal->base);
}

static int start(struct rehearsal *rehearsal, const struct cw_node_settings *settings,
		 struct cw_error *error)
{
	const struct cw_machine machine =
		cw_machine_describe(settings, &rehearsal->hierarchy, &rehearsal->survey.choices);
	const struct cw_pins_config pins = {
		.hierarchy = rehearsal->site.hierarchy,
		.trees = &settings->trees,
		.topology = cw_ledger_topology(rehearsal->ledger),
		.bus = rehearsal->bus,
		.sink = { handle, rehearsal },
		.data_dir = settings->data_dir,
		.workloads = settings->workloads,
		.tolerates_bad_workloads = true,
		.only_tries = true,
		.may_write = never,
		.shielded_cpus = shielded_cpus,
		.cgroups_changed = nothing,
		.is_surveying = is_surveying,
		.is_awaited = is_awaited,
		.finished = finished,
		.context = rehearsal,
	};
	struct cw_survey_config survey = { &rehearsal->site, rehearsal->bus,
					   .covers_machine =
						   cw_node_settings_cover_machine(settings),
					   .caught_up = caught_up, .context = rehearsal };
	int r = cw_pins_new(rehearsal->base, &pins, &rehearsal->pins, error);

	if (r < 0)
		return r;
	survey.pins = rehearsal->pins;
	if (cw_survey_start(&rehearsal->survey, rehearsal->base, &survey) < 0 ||
	    cw_allocator_new(rehearsal->ledger, CW_ROLE_ALLOCATE, &rehearsal->allocator) < 0)
		return cw_fail_oom(error);
	cw_allocator_set_machine(rehearsal->allocator, &machine);
	cw_survey_prepare(&rehearsal->survey);
	return cw_pins_adopt(rehearsal->pins, NULL, error)
		       ?: cw_allocator_handle(rehearsal->allocator,
					      &(struct cw_request){ .type = CW_REQUEST_SYNCED },
					      &(struct cw_answer){ 0 }, &(struct cw_decision){ 0 });
}

int cw_rehearse_workloads(const struct cw_node_settings *settings,
			  const struct cw_hierarchy *hierarchy, json_t **reply,
			  struct cw_error *error)
{
	CW_AUTO(rehearsal_clear)
	struct rehearsal rehearsal = {
		.base = event_base_new(),
		.hierarchy = *hierarchy,
		.site = { hierarchy, &settings->trees,
			  open(settings->state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
			  .pin_dir = settings->pin_dir },
	};
	int r;

	rehearsal.bus = rehearsal.base ? cw_bus_new(rehearsal.base, SYSTEMD_TIMEOUT_NS) : NULL;
	if (!rehearsal.bus)
		return cw_fail_oom(error);
	r = cw_node_settings_ledger(settings, &rehearsal.ledger, error);
	r = r ?: start(&rehearsal, settings, error);
	r = r ?: cw_pins_try_workloads(rehearsal.pins, settings->workloads, 1, error);
	if (r < 0)
		return r;
	rehearsal.result.code = cw_fail(&rehearsal.result.error, -EIO, "the event loop has failed");
	(void)event_base_dispatch(rehearsal.base);
	*reply = rehearsal.result.reply;
	*error = rehearsal.result.error;
	return rehearsal.result.code;
}
