#include "source/pin/change.h"

#include <string.h>

#include "base/log.h"
#include "cgroup/cgroup.h"
#include "cgroup/slice.h"
#include "kernel/choices.h"
#include "kernel/hwloc.h"
#include "source/pin/advice.h"
#include "source/pin/affinity.h"
#include "source/pin/call.h"
#include "source/pin/kind.h"
#include "source/pin/pin.h"
#include "source/pin/record.h"
#include "source/pin/restore.h"
#include "source/pin/rules.h"
#include "source/pin/tracking.h"
#include "source/pin/vm.h"

#define foreach_edit(edit, change)                                                                 \
	for (struct cw_pin_edit * (edit) = (change)->edits;                                        \
	     (edit) && (edit) < (change)->edits + (change)->count; (edit)++)

/* A change that is being carried out as a batch, which has one item for each edit. */
struct progress {
	struct cw_pin_change *change;
	struct cw_batch batch;
	bool has_touched_cgroups;
	struct cw_affinities affinities;
};

static struct cw_pin_edit *add_edit(struct cw_pin_change *change, struct cw_pin *pin)
{
	struct cw_pin_edit *larger =
		reallocarray(change->edits, change->count + 1, sizeof(*larger));

	change->edits = larger ?: change->edits;
	if (larger && !pin)
		pin = cw_pin_new(change->pins);
	if (!larger || !pin) {
		change->is_incomplete = true;
		return NULL;
	}
	larger[change->count] = (struct cw_pin_edit){ pin, .terms = pin->terms };
	return &larger[change->count++];
}

static void set_spec(struct cw_pin_terms *terms, const struct cw_pin_spec *spec,
		     enum cw_pin_origin origin)
{
	terms->state = CW_PIN_IN_FORCE;
	/* If the spec is unchanged, keep the old copy, whose devices are already located. */
	if (!cw_pin_spec_equal(&terms->spec, spec))
		terms->spec = *spec;
	terms->origin = origin;
}

struct cw_pin_edit *cw_pin_change_set(struct cw_pin_change *change, struct cw_pin *pin,
				      const struct cw_pin_spec *spec, enum cw_pin_origin origin,
				      const struct cw_pin_findings *found)
{
	struct cw_pin_edit *edit = add_edit(change, pin);

	if (!edit)
		return NULL;
	set_spec(&edit->terms, spec, origin);
	edit->found = found;
	if (found && *found->cgroup) {
		(void)cw_pin_terms_take_memory(&edit->terms, found);
		edit->terms.delegates = found->delegates;
		edit->terms.managers_affinity = found->own_cpus.affinity;
		edit->terms.chooses_affinity =
			found->own_cpus.command.launcher || cw_is_slice(spec->workload.text);
		if (!edit->pin->cgroup_id)
			(void)cw_text_copy(edit->terms.cgroup, CW_CGROUP_PATH_SIZE, found->cgroup);
	}
	if (found && found->is_vm)
		cw_pin_terms_take_vm(&edit->terms, &found->vm);
	return edit;
}

static void set_leaving(struct cw_pin_edit *edit)
{
	edit->terms = edit->pin->terms;
	edit->terms.state = CW_PIN_LEAVING;
	edit->terms.outcome = (struct cw_holding){ 0 };
}

struct cw_pin_edit *cw_pin_change_remove(struct cw_pin_change *change, struct cw_pin *pin)
{
	struct cw_pin_edit *edit = add_edit(change, pin);

	if (edit)
		set_leaving(edit);
	return edit;
}

int cw_pin_edit_locate_devices(struct cw_pin_edit *edit, struct cw_error *error)
{
	struct cw_pin_terms *terms = &edit->terms;
	int r = 0;

	for (size_t i = 0; r == 0 && i < terms->spec.demand.device_count; i++)
		r = cw_hwloc_device_nodes(NULL, terms->spec.devices[i],
					  &terms->spec.demand.device_nodes[i], error);
	return r;
}

/* Exchanges the terms of each pin and its edit. A second call undoes the first. */
static void swap(struct cw_pin_change *change)
{
	foreach_edit(edit, change)
		edit->terms = CW_TAKE(edit->pin->terms, edit->terms);
}

/*
 * The CPUs to try first: the pin's previous ones; or for a new pin, those of a cgroup that is still
 * marked though its record is lost, or those of an earlier container with the same name.
 */
static struct cw_cpuset former_cpus(const struct cw_pin *pin, const struct cw_pin_terms *before)
{
	const struct cw_pin_spec *spec = &pin->terms.spec;
	struct cw_cpuset cpus = { 0 };

	if (before->state != CW_PIN_ABSENT)
		return cw_pin_spec_idles_siblings(spec) == cw_pin_spec_idles_siblings(&before->spec)
			       ? before->cpus
			       : cpus;
	cpus = cw_pins_marked_cpus(pin->pins, pin->terms.cgroup);
	if (cw_cpuset_is_empty(&cpus) && pin->terms.origin == CW_PIN_BY_LABEL)
		return cw_pins_former(pin->pins, spec);
	return cpus;
}

/* Called while the pins have their new terms, and the edits the old ones. */
static struct cw_batch_item item_of(struct cw_pin_edit *edit)
{
	const struct cw_pin *pin = edit->pin;
	const struct cw_pin_terms *before = &edit->terms;
	struct cw_batch_item item = { CW_ACTION_RELEASE, .container = &edit->info };
	CW_AUTO_CLOSE int fd = -1;

	edit->info = cw_pin_info(pin);
	if (!cw_pin_is_in_force(pin))
		return item;
	item.action = CW_ACTION_HOLD;
	item.may_wait = edit->may_wait;
	item.former_cpus = former_cpus(pin, before);
	item.own_choices = &edit->own_choices;
	if (edit->found)
		(void)cw_choices_add_unit(&edit->own_choices, edit->info.identity.name,
					  pin->terms.cgroup, &edit->found->own_cpus);
	if (before->state != CW_PIN_ABSENT &&
	    strcmp(before->spec.workload.text, pin->terms.spec.workload.text) != 0) {
		edit->former_name = cw_pin_identity(&before->spec.workload);
		item.former_name = &edit->former_name;
	}

	/* A pin that may have to wait is confined later, once it has CPUs. */
	if (*pin->terms.cgroup && (pin->cgroup_id || (!edit->may_wait && !cw_pin_must_wait(pin))))
		fd = cw_hierarchy_open(pin->pins->config.hierarchy, CW_CONTROLLER_CPUSET,
				       pin->terms.cgroup);
	item.has_cgroup = fd >= 0;
	item.has_tasks = fd >= 0 && cw_cgroup_is_populated(fd);
	return item;
}

static int check_target(const struct cw_pin_edit *edit, struct cw_error *error)
{
	const struct cw_pin_terms *terms = &edit->pin->terms;

	if (!cw_pin_is_in_force(edit->pin))
		return 0;
	if (edit->found && *edit->found->why_elsewhere.message && !terms->spec.demand.is_forced)
		return cw_fail(error, -EOPNOTSUPP, "a pin of %s would miss its work: %s",
			       terms->spec.workload.text, edit->found->why_elsewhere.message);
	/* If the cgroup is unchanged, it has passed these checks before. */
	return strcmp(terms->cgroup, edit->terms.cgroup) != 0
		       ? cw_pin_check_cgroup(edit->pin, terms->cgroup, error)
		       : 0;
}

static int check_cgroups(struct cw_pin_change *change, struct cw_error *error)
{
	foreach_edit(edit, change) {
		int r = check_target(edit, error);

		if (r < 0) {
			change->culprit = edit;
			return r;
		}
	}
	return 0;
}

static int check(void *context, struct cw_error *error)
{
	struct progress *progress = context;
	struct cw_pin_change *change = progress->change;
	int r = 0;

	for (size_t i = 0; i < change->count; i++)
		cw_pin_terms_take(&change->edits[i].terms, &progress->batch.items[i].outcome);
	swap(change);
	foreach_edit(edit, change) {
		bool has_new_cpus =
			memcmp(&edit->terms.outcome.cpus, &edit->pin->terms.outcome.cpus,
			       sizeof(edit->terms.outcome.cpus)) != 0;

		if (r == 0 && has_new_cpus && (r = cw_pin_check_ancestors(edit->pin, error)) < 0)
			change->culprit = edit;
	}
	swap(change);
	return r;
}

static int write_records(struct cw_pin_change *change, bool with_batch, struct cw_error *error)
{
	int result = cw_pins_save(change->pins, error);

	foreach_edit(edit, change) {
		const struct cw_pin_terms *terms = with_batch ? &edit->pin->terms : &edit->terms;
		const struct cw_pin_kind_ops *ops = cw_pin_ops_of(&terms->spec.workload);
		int r;

		if (!ops->record || (with_batch ? result < 0 : !edit->has_new_record))
			continue;
		r = ops->record(change->pins, &terms->spec.workload, error);
		edit->has_new_record = r > 0;
		if (r < 0 && with_batch)
			change->culprit = edit;
		result = result ?: MIN(r, 0);
	}
	return result;
}

/* The shields must release the cgroups first, or their cpusets would be noted as the originals. */
static void prepare_cgroups(struct progress *progress)
{
	struct cw_pin_change *change = progress->change;

	progress->has_touched_cgroups = true;
	cw_pins_announce_cgroups(change->pins);
	for (size_t i = 0; i < change->count; i++)
		if (progress->batch.items[i].has_cgroup)
			cw_pin_prepare_cgroup(change->edits[i].pin, &progress->affinities);
}

/* After a rollback, a cgroup that was already prepared is restored like that of an ended pin. */
static void leave_cgroups(struct progress *progress)
{
	struct cw_pin_change *change = progress->change;

	for (size_t i = 0; i < change->count; i++) {
		const struct cw_pin_edit *edit = &change->edits[i];
		struct cw_pin *leaving;

		if (!progress->batch.items[i].has_cgroup || edit->pin->cgroup_id)
			continue;
		leaving = cw_pin_new_leaving(change->pins, &edit->terms.spec.workload,
					     edit->terms.cgroup);
		if (leaving)
			leaving->change_id = change->pins->changes;
	}
	cw_pins_announce_cgroups(change->pins);
}

static int record(void *context, bool with_batch, struct cw_error *error)
{
	struct progress *progress = context;
	int r;

	swap(progress->change);
	r = write_records(progress->change, with_batch, error);
	if (with_batch && r == 0)
		prepare_cgroups(progress);
	if (!with_batch && progress->has_touched_cgroups)
		leave_cgroups(progress);
	if (!with_batch && r < 0)
		cw_retry_now(&progress->change->pins->check);
	return r;
}

static void settle(const struct cw_pin_edit *edit, const struct cw_batch_item *item)
{
	struct cw_pin *pin = edit->pin;

	pin->change_id = pin->pins->changes;
	pin->cgroup_id = item->cgroup_id;
	pin->cgroup_problem = pin->manager_problem = (struct cw_error){ "" };
	cw_pin_call_cancel(&pin->call);
	pin->is_calling = false;
	pin->is_untold = true;
	pin->must_reload |= edit->has_new_record;
	if (!cw_cpuset_equal(&pin->terms.cpus, &edit->terms.cpus) && cw_pin_is_in_force(pin))
		cw_pin_widen_affinity(pin);
	if (cw_pin_is_in_force(pin))
		cw_pin_log_cpus(pin, &edit->terms.cpus);
	else if (!cw_cpuset_is_empty(&edit->terms.cpus))
		cw_log_info("%s is no longer pinned", pin->terms.spec.workload.text);
}

/* After a trial the new terms are still in the edit; after a real change they are in the pin. */
static void advise(const struct cw_pin_change *change, bool is_trial, json_t *warnings)
{
	foreach_edit(edit, change) {
		const struct cw_pin_terms *now = is_trial ? &edit->terms : &edit->pin->terms;
		const struct cw_pin_terms *before = is_trial ? &edit->pin->terms : &edit->terms;

		if (now->state == CW_PIN_IN_FORCE)
			cw_pin_advise(change->pins, now, &before->cpus, edit->found, warnings);
	}
}

static int emit(struct cw_pin_change *change, bool is_trial, json_t *warnings,
		struct cw_error *error)
{
	json_auto_t *of_choices = json_array();
	CW_AUTO_FREE struct cw_batch_item *items = calloc(change->count, sizeof(*items));
	struct progress progress = {
		change,
		.batch = { items, change->count, is_trial, .steps = { check, .record = record },
			   .context = &progress },
	};
	struct cw_answer answer;
	int r;

	if (!items)
		return cw_fail_oom(error);
	change->culprit = NULL;
	swap(change);
	r = check_cgroups(change, error);
	for (size_t i = 0; i < change->count; i++) {
		items[i] = item_of(&change->edits[i]);
		items[i].warnings = of_choices;
	}
	swap(change);
	if (r < 0)
		return r;

	r = cw_emit_batch(&change->pins->config.sink, &progress.batch, &answer);
	cw_affinities_restore(&progress.affinities);
	change->lacks_cpus = progress.batch.refused;
	if (change->lacks_cpus)
		change->culprit = &change->edits[progress.batch.refused - items];
	if (r < 0)
		*error = answer.refusal.error;
	for (size_t i = 0; r == 0 && !is_trial && i < change->count; i++)
		settle(&change->edits[i], &items[i]);
	if (r == 0 && json_array_extend(warnings, of_choices) == 0)
		advise(change, is_trial, warnings);
	return r;
}

/* When a container's pin by name ends, its label takes over at once, if the label can be met. */
static void fall_back_on_labels(struct cw_pin_change *change)
{
	foreach_edit(edit, change) {
		if (edit->terms.state != CW_PIN_LEAVING || !edit->pin->has_label ||
		    edit->pin->terms.origin == CW_PIN_BY_LABEL || !edit->pin->cgroup_id)
			continue;
		set_spec(&edit->terms, &edit->pin->label, CW_PIN_BY_LABEL);
		if (emit(change, true, NULL, &(struct cw_error){ "" }) < 0)
			set_leaving(edit);
	}
}

int cw_pin_change_commit(struct cw_pin_change *change, struct cw_error *error)
{
	int r;

	if (change->is_incomplete)
		return cw_fail_oom(error);
	if (!change->count)
		return 0;
	change->pins->changes += !change->is_trial;
	fall_back_on_labels(change);
	r = emit(change, change->is_trial, change->warnings, error);
	cw_pins_step_soon(change->pins);
	return r;
}

void cw_pin_restate(struct cw_pin *pin, const struct cw_pin_terms *terms)
{
	CW_AUTO(cw_pin_change_clear) struct cw_pin_change change = { .pins = pin->pins };
	struct cw_pin_edit *edit = add_edit(&change, pin);
	struct cw_error error;

	if (edit) {
		edit->terms = *terms;
		edit->may_wait = true;
	}
	if (cw_pin_change_commit(&change, &error) < 0)
		cw_pin_set_problem(pin, &pin->manager_problem, &error);
}

int cw_pins_hold_recorded(struct cw_pins *pins, struct cw_error *error)
{
	CW_AUTO(cw_pin_change_clear) struct cw_pin_change change = { .pins = pins };
	CW_AUTO_FREE struct cw_batch_item *items = NULL;
	struct cw_batch batch = { 0 };
	struct cw_answer answer;

	cw_pins_foreach(pin, pins)
		(void)add_edit(&change, pin);
	batch.items = items = calloc(change.count + 1, sizeof(*items));
	if (!items || change.is_incomplete)
		return cw_fail_oom(error);
	foreach_edit(edit, &change) {
		edit->may_wait = true;
		items[batch.count++] = item_of(edit);
	}
	if (batch.count && cw_emit_batch(&pins->config.sink, &batch, &answer) < 0)
		return cw_fail(error, -ENOMEM, "%s", answer.refusal.error.message);
	for (size_t i = 0; i < change.count; i++) {
		cw_pin_terms_take(&change.edits[i].pin->terms, &items[i].outcome);
		change.edits[i].pin->is_untold = true;
	}
	return 0;
}

void cw_pin_change_clear(struct cw_pin_change *change)
{
	foreach_edit(edit, change) {
		cw_choices_clear(&edit->own_choices);
		if (edit->pin->terms.state == CW_PIN_ABSENT)
			cw_pin_free(&edit->pin);
	}
	cw_free(&change->edits);
	*change = (struct cw_pin_change){ .pins = change->pins };
}
