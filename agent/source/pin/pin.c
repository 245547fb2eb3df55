#include "source/pin/pin.h"

#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "cgroup/cgroup.h"
#include "source/pin/call.h"

const char *cw_pin_origin_name(enum cw_pin_origin origin)
{
	static const char *const names[CW_PIN_ORIGIN_COUNT] = { "command", "file", "label" };

	return names[origin];
}

struct cw_pin *cw_pin_new(struct cw_pins *pins)
{
	struct cw_pin *pin = calloc(1, sizeof(*pin));

	if (!pin)
		return NULL;
	pin->pins = pins;
	TAILQ_INSERT_TAIL(&pins->list, pin, link);
	return pin;
}

void cw_pin_free(struct cw_pin **pin)
{
	if (!*pin)
		return;
	cw_pin_call_cancel(&(*pin)->call);
	TAILQ_REMOVE(&(*pin)->pins->list, *pin, link);
	cw_free(pin);
}

struct cw_pin *cw_pin_new_leaving(struct cw_pins *pins, const struct cw_pin_workload *workload,
				  const char *cgroup)
{
	struct cw_pin *pin = cw_pin_new(pins);

	if (!pin)
		return NULL;
	pin->terms.state = CW_PIN_LEAVING;
	pin->terms.spec.workload = *workload;
	(void)cw_text_copy(pin->terms.cgroup, sizeof(pin->terms.cgroup), cgroup);
	pin->is_untold = true;
	cw_pins_step_soon(pins);
	return pin;
}

struct cw_pin *cw_pins_find(const struct cw_pins *pins, const struct cw_pin_workload *workload)
{
	cw_pins_foreach(pin, pins)
		if (cw_pin_is_in_force(pin) &&
		    strcmp(pin->terms.spec.workload.text, workload->text) == 0)
			return pin;
	return NULL;
}

struct cw_pin *cw_pins_find_by_cgroup(const struct cw_pins *pins, const char *cgroup)
{
	cw_pins_foreach(pin, pins)
		if (cw_pin_is_in_force(pin) && strcmp(pin->terms.cgroup, cgroup) == 0)
			return pin;
	return NULL;
}

bool cw_pin_governs_cgroup(const struct cw_pin *pin)
{
	const struct cw_pin_terms *terms = &pin->terms;

	if (!*terms->cgroup || terms->state == CW_PIN_ABSENT)
		return false;
	return terms->state == CW_PIN_LEAVING || !cw_cpuset_is_empty(&terms->cpus) ||
	       !cw_cpuset_is_empty(&terms->outcome.cpus.own);
}

void cw_pins_announce_cgroups(struct cw_pins *pins)
{
	cw_pins_foreach(pin, pins)
		pin->is_spared = cw_pin_governs_cgroup(pin);
	pins->config.cgroups_changed(pins->config.context);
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
		if (paths && cw_pin_governs_cgroup(pin))
			paths[count++] = pin->terms.cgroup;
	return paths;
}

bool cw_pin_terms_take_memory(struct cw_pin_terms *terms, const struct cw_pin_findings *found)
{
	bool binds = cw_unit_binds_memory(&found->own_cpus);

	terms->memory.bytes[CW_PAGES_ORDINARY] = found->own_cpus.memory_max;
	return CW_TAKE(terms->binds_memory, binds) != binds;
}

void cw_pin_terms_take(struct cw_pin_terms *terms, const struct cw_holding *outcome)
{
	terms->outcome = *outcome;
	if (cw_pin_spec_fits(&terms->spec, &outcome->cpus.own))
		terms->cpus = outcome->cpus.own;
}

void cw_pin_log_cpus(const struct cw_pin *pin, const struct cw_cpuset *before)
{
	const char *name = pin->terms.spec.workload.text;
	const struct cw_cpuset *cpus = &pin->terms.cpus;

	if (cw_cpuset_equal(cpus, before))
		return;
	if (cw_cpuset_is_empty(before))
		cw_log_info("%s has CPUs %s", name, CW_CPULIST(cpus));
	else
		cw_log_warning("%s has CPUs %s now, in place of %s", name, CW_CPULIST(cpus),
			       CW_CPULIST(before));
}

void cw_pin_set_problem(const struct cw_pin *pin, struct cw_error *problem,
			const struct cw_error *cause)
{
	if (cause && strcmp(cause->message, problem->message) != 0)
		cw_log_warning("%s: %s", pin->terms.spec.workload.text, cause->message);
	*problem = cause ? *cause : (struct cw_error){ "" };
}

static struct cw_error problem_of(const struct cw_pin *pin)
{
	struct cw_error text;

	if (pin->terms.state == CW_PIN_LEAVING) {
		cw_error_format(&text, "it is unpinned, but not yet put back%s%s",
				*pin->manager_problem.message ? ": " : "",
				pin->manager_problem.message);
		return text;
	}
	if (*pin->terms.outcome.shortage.message)
		return pin->terms.outcome.shortage;
	if (*pin->why_elsewhere.message)
		return pin->why_elsewhere;
	return *pin->cgroup_problem.message ? pin->cgroup_problem : pin->manager_problem;
}

json_t *cw_pin_json(const struct cw_pin *pin, const struct cw_pin_terms *terms)
{
	CW_AUTO_CLOSE int fd = *terms->cgroup
				       ? cw_hierarchy_open(pin->pins->config.hierarchy,
							   CW_CONTROLLER_CPUSET, terms->cgroup)
				       : -ENOENT;
	struct cw_error problem = problem_of(pin);

	return json_pack("{ss ss so sb so}", "target", terms->spec.workload.text, "origin",
			 cw_pin_origin_name(terms->origin), "cpus",
			 cw_json_from_cpuset(&terms->outcome.cpus.own), "running",
			 fd >= 0 && cw_cgroup_is_populated(fd), "problem",
			 *problem.message ? cw_json_from_text(problem.message) : json_null());
}
