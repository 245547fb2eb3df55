#include "daemon/survey.h"

#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/json.h"
#include "cgroup/cgroup.h"
#include "kernel/choices.h"
#include "kernel/threads.h"
#include "shield/host.h"

/* By then a manager has written the cpusets of the cgroups that it created. */
#define SETTLE_NS CW_SECOND
#define REPORTED_LIMIT 4096

struct look {
	const struct cw_survey *survey;
	const struct cw_batch *batch;
	const char **pinned;
	bool skips_batch;
	struct cw_shield_record shield;
};

static void look_clear(struct look *look)
{
	free(look->pinned);
	json_decref(look->shield.content);
}

static bool should_enter(const char *cgroup, void *context)
{
	const struct look *look = context;
	const struct cw_survey_config *config = &look->survey->config;

	if (cw_trees_contain(config->site->trees, cgroup) ||
	    cw_cgroup_path_is_within_any(cgroup, look->pinned))
		return false;
	for (size_t i = 0; look->batch && i < look->batch->count; i++) {
		const char *its = look->batch->items[i].container->cgroup;

		if (*its && cw_cgroup_path_is_within(cgroup, its))
			return !look->skips_batch;
		if (*its && cw_cgroup_path_is_within(its, cgroup))
			return true;
	}
	return config->covers_machine;
}

static void recall(const char *cgroup, struct cw_cpuset *cpus, void *look)
{
	cw_shield_recall_cpuset(&((struct look *)look)->shield, cgroup, cpus);
}

static const char *name(const char *cgroup, void *look)
{
	const struct cw_pins *pins = ((struct look *)look)->survey->config.pins;

	return pins ? cw_pins_name_container(pins, cgroup) : NULL;
}

/* A pinned unit has its AllowedCPUs= from us, and on v1 that setting has no effect. */
static int add_settings(const struct look *look, struct cw_choices *choices,
			const struct cw_choices *settings)
{
	bool is_v2 = cw_hierarchy_is_v2(look->survey->config.site->hierarchy);

	cw_choices_foreach(choice, settings)
		if ((choice->kind != CW_CHOICE_CPUSET ||
		     (is_v2 && !cw_cgroup_path_is_within_any(choice->cgroup, look->pinned))) &&
		    cw_choices_add(choices, choice) < 0)
			return -ENOMEM;
	return 0;
}

static int find(const struct cw_survey *survey, const struct cw_batch *batch, bool with_threads,
		struct cw_choices *choices)
{
	const struct cw_survey_config *config = &survey->config;
	CW_AUTO(look_clear) struct look look = { survey, .batch = batch };
	struct cw_choice_search search = {
		config->site->hierarchy, with_threads, .should_enter = should_enter,
		.recall = recall,        .name = name, .context = &look
	};
	size_t count = batch ? batch->count : 0;
	int r;

	look.pinned = config->pins ? cw_pins_cgroups(config->pins) : NULL;
	look.shield = cw_shield_host_record(config->site);
	r = add_settings(&look, choices, &survey->units.choices);
	if (r == 0 && config->pins)
		r = cw_pins_add_choices(config->pins, choices);
	for (size_t i = 0; r == 0 && i < count; i++) {
		const struct cw_batch_item *item = &batch->items[i];

		search.except = item->caller ?: search.except;
		if (item->own_choices)
			r = add_settings(&look, choices, item->own_choices);
		if (r == 0 && item->action == CW_ACTION_HOLD && *item->container->cgroup)
			r = cw_choices_find_memory(choices, &search, item->container->cgroup);
	}
	/* A workload of `run` has no cgroups above it but ours. */
	if (r == 0 && (config->covers_machine || (count && batch->items->container->is_pin)))
		r = cw_choices_find(choices, &search);
	look.skips_batch = true;
	for (size_t i = 0; r == 0 && i < count; i++)
		r = cw_choices_find_siblings(choices, &search, batch->items[i].container->cgroup);
	return r == -E2BIG ? 0 : r;
}

static bool needs_look(const struct cw_batch *batch)
{
	cw_batch_foreach(item, batch)
		if (item->container->runs_on_host && item->action != CW_ACTION_RELEASE &&
		    item->container->qos == CW_QOS_GUARANTEED &&
		    item->container->demand.cpu_milli % 1000 == 0)
			return true;
	return false;
}

int cw_survey_look(struct cw_survey *survey, const struct cw_batch *batch, struct cw_error *error)
{
	int r;

	if (batch && !needs_look(batch))
		return 0;
	cw_choices_clear(&survey->choices);
	r = find(survey, batch, true, &survey->choices);
	if (r < 0)
		return cw_fail(error, r, "cannot find out which CPUs others have chosen: %s",
			       strerror(-r));
	survey->is_fresh = batch;
	survey->choices.is_partial &= cw_survey_is_busy(survey);
	return 0;
}

/* Whether the choice is a bystander's. A pin's settings are ours, or get their own warning. */
static bool stays_on_host(const struct cw_survey *survey, const char *const *pinned,
			  const struct cw_choice *choice)
{
	for (const char *const *each = pinned; each && *each; each++)
		if (cw_choice_is_above(choice, *each))
			return false;
	return !cw_choice_is_of_memory(choice) &&
	       !cw_cgroup_path_is_within_any(choice->cgroup, pinned) &&
	       !cw_trees_contain(survey->config.site->trees, choice->cgroup);
}

static void report(const struct cw_choice *choice, const struct cw_cpuset *lost,
		   const struct cw_cpuset *rest, void *context)
{
	struct cw_survey *survey = context;
	struct cw_incident incident = { CW_KIND_OVERRIDE, .noticed_ns = cw_now(), .cpu = -1 };
	struct cw_cpuset told = { 0 };
	struct cw_pin_workload workload;
	struct cw_error key;

	cw_error_format(&key, "%.300s %.400s", CW_PRINTABLE(choice->who),
			CW_CPULIST(&choice->cpus));
	(void)cw_json_to_cpuset(json_object_get(survey->reported, key.message), &told);
	if (cw_cpuset_is_empty(lost))
		(void)json_object_del(survey->reported, key.message);
	if (cw_cpuset_is_subset(lost, &told))
		return;
	(void)json_object_set_new(survey->reported, key.message, cw_json_from_cpuset(lost));
	if (cw_pin_workload_parse(choice->who, &workload, &key) == 0 ||
	    cw_pin_workload_make(CW_PIN_UNIT, choice->who, &workload, &key) == 0 ||
	    cw_pin_workload_make(CW_PIN_CGROUP, choice->cgroup, &workload, &key) == 0)
		incident.container = cw_pin_identity(&workload);
	cw_incident_set_reported(&incident, cw_choice_describe_loss(choice, lost, rest).message);
	survey->config.report(survey->config.context, &incident);
}

/* Is given a choice, the exclusive CPUs among those that it chose, and the CPUs that are left. */
typedef void loss_visitor(const struct cw_choice *choice, const struct cw_cpuset *lost,
			  const struct cw_cpuset *rest, void *context);

static void visit_losses(const struct cw_survey *survey, const struct cw_choices *choices,
			 loss_visitor *visit, void *context)
{
	const struct cw_pins *pins = survey->config.pins;
	CW_AUTO_FREE const char **pinned = pins ? cw_pins_cgroups(pins) : NULL;
	struct cw_cpuset rest = { 0 };

	(void)cw_effective_cpus(survey->config.site->hierarchy, "/", &rest);
	rest = cw_cpuset_minus(&rest, &survey->exclusive);
	cw_choices_foreach(choice, choices) {
		struct cw_cpuset lost = cw_cpuset_and(&choice->cpus, &survey->exclusive);

		if (stays_on_host(survey, pinned, choice))
			visit(choice, &lost, &rest, context);
	}
}

static void list_if_displaced(const struct cw_choice *choice, const struct cw_cpuset *lost,
			      const struct cw_cpuset *rest, void *sentences)
{
	if (!cw_cpuset_is_empty(lost) && !cw_choice_is_met(choice, rest))
		(void)json_array_append_new(
			sentences,
			cw_json_from_text(cw_choice_describe_loss(choice, lost, rest).message));
}

json_t *cw_survey_list_displaced(const struct cw_survey *survey)
{
	CW_AUTO(cw_choices_clear) struct cw_choices choices = { 0 };
	json_t *sentences = json_array();

	if (!cw_cpuset_is_empty(&survey->exclusive) && find(survey, NULL, false, &choices) == 0)
		visit_losses(survey, &choices, list_if_displaced, sentences);
	return sentences;
}

static void report_all(struct cw_survey *survey, const struct cw_choices *choices)
{
	if (json_object_size(survey->reported) > REPORTED_LIMIT)
		(void)json_object_clear(survey->reported);
	visit_losses(survey, choices, report, survey);
}

void cw_survey_evict(struct cw_survey *survey, const struct cw_cpuset *exclusive)
{
	bool has_grown = !cw_cpuset_is_subset(exclusive, &survey->exclusive);

	survey->exclusive = *exclusive;
	if (cw_cpuset_is_empty(exclusive))
		(void)json_object_clear(survey->reported);
	if (!has_grown)
		return;
	if (!survey->is_fresh)
		(void)cw_survey_look(survey, NULL, &(struct cw_error){ "" });
	report_all(survey, &survey->choices);
}

/* Skips the threads, because under the shield no thread can have chosen an exclusive CPU. */
static CW_CALLBACK(look_again, context)
{
	CW_AUTO(cw_choices_clear) struct cw_choices choices = { 0 };
	struct cw_survey *survey = context;

	if (!cw_cpuset_is_empty(&survey->exclusive) && find(survey, NULL, false, &choices) == 0)
		report_all(survey, &choices);
}

static void look_again_soon(struct cw_survey *survey)
{
	if (!cw_cpuset_is_empty(&survey->exclusive) && !evtimer_pending(survey->timer, NULL))
		(void)event_add(survey->timer, CW_TIMEVAL(SETTLE_NS));
}

void cw_survey_note_cgroup(struct cw_survey *survey, const char *path)
{
	cw_unit_choices_note_cgroup(&survey->units, path);
	look_again_soon(survey);
}

static void on_caught_up(void *context)
{
	struct cw_survey *survey = context;

	if (survey->units.choices.count)
		look_again_soon(survey);
	survey->config.caught_up(survey->config.context);
}

void cw_survey_prepare(struct cw_survey *survey)
{
	if (!survey->config.covers_machine)
		return;
	survey->choices.is_partial |= !survey->units.has_begun;
	cw_unit_choices_refresh(&survey->units);
}

bool cw_survey_is_busy(const struct cw_survey *survey)
{
	return cw_unit_choices_is_busy(&survey->units);
}

int cw_survey_start(struct cw_survey *survey, struct event_base *base,
		    const struct cw_survey_config *config)
{
	*survey = (struct cw_survey){
		*config,
		.units = { config->bus, on_caught_up, .context = survey },
		.reported = json_object(),
		.timer = evtimer_new(base, look_again, survey),
	};
	return survey->reported && survey->timer ? cw_unit_choices_init(&survey->units, base)
						 : -ENOMEM;
}

void cw_survey_clear(struct cw_survey *survey)
{
	cw_unit_choices_clear(&survey->units);
	cw_choices_clear(&survey->choices);
	json_decref(CW_TAKE_PTR(survey->reported));
	cw_event_free(&survey->timer);
}
