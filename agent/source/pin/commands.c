/* `pin` and `unpin`. */
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "cgroup/cgroup.h"
#include "policy/locality.h"
#include "source/pin/internal.h"

/* What is found out about a target before anything changes. */
struct findings {
	struct cw_pin_spec spec; /* with the unit's own name in place of an alias */
	char cgroup[CW_CGROUP_PATH_SIZE];
	uint64_t device_nodes[CW_MAX_DEVICES];
	struct cw_unit unit;
};

static int find_unit(const struct cw_pins *pins, struct findings *found, struct cw_error *error)
{
	int r = cw_pins_describe_unit(pins, &found->spec.workload, &found->unit, error);

	if (r < 0)
		return r;
	(void)cw_text_copy(found->cgroup, sizeof(found->cgroup), found->unit.cgroup);
	return cw_pin_workload_make(CW_PIN_UNIT, found->unit.name, &found->spec.workload, error);
}

static int find_cgroup(const struct cw_pins *pins, struct findings *found, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = pins->config.hierarchy;
	CW_AUTO_CLOSE int fd = -1;

	(void)cw_cgroup_path_join(found->cgroup, "/", cw_pin_workload_name(&found->spec.workload));
	fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, found->cgroup);
	if (fd < 0)
		return cw_fail(error, fd, "cannot open cgroup %.300s: %s; give its path below %s",
			       found->cgroup, strerror(-fd),
			       hierarchy->mounts[CW_CONTROLLER_CPUSET].path);
	return 0;
}

static int check_origin(const struct cw_pin *pin, struct cw_error *error)
{
	if (!pin || pin->origin != CW_PIN_BY_FILE)
		return 0;
	return cw_fail(error, -EPERM, "%s is declared in %s; change it there, and reload the agent",
		       pin->spec.workload.text, pin->pins->config.workloads);
}

static int investigate(struct cw_pins *pins, struct findings *found, uint64_t asked_ns,
		       struct cw_error *error)
{
	const struct cw_pin_workload *workload = &found->spec.workload;
	int r;

	if (workload->kind == CW_PIN_UNIT)
		r = find_unit(pins, found, error);
	else if (workload->kind == CW_PIN_CGROUP)
		r = find_cgroup(pins, found, error);
	else
		r = cw_containers_look_up(cw_pins_containers(pins, workload->kind), workload,
					  asked_ns, found->cgroup, error);
	if (r == 0)
		r = check_origin(cw_pins_find(pins, workload), error);
	if (r == 0 && *found->cgroup)
		r = cw_pins_check_cgroup(pins, workload, found->cgroup, error);
	return r < 0 ? r : cw_pin_locate_devices(&found->spec, found->device_nodes, error);
}

static int establish(struct cw_pin *pin, const struct findings *found, struct cw_error *error)
{
	int r;

	/* It may be tracked with another request. */
	if (!cw_pin_spec_equal(&pin->spec, &found->spec))
		cw_pin_detach(pin);
	cw_pin_set_spec(pin, &found->spec);
	pin->origin = CW_PIN_BY_COMMAND;
	pin->delegates = found->unit.delegates;
	memcpy(pin->device_nodes, found->device_nodes, sizeof(pin->device_nodes));
	if (*found->cgroup)
		cw_pin_move(pin, found->cgroup);
	r = cw_pin_acquire(pin, error);
	if (r == 0)
		r = cw_pin_check_ancestors(pin, error);
	/* On record first, so that no change outlives the knowledge of it. */
	if (r == 0)
		r = cw_pins_save(pin->pins, error);
	if (r == 0)
		r = cw_pin_attach(pin, 0, error);
	if (r == 0 && pin->spec.workload.kind == CW_PIN_UNIT)
		r = cw_pins_persist(pin->pins, error);
	return r;
}

static void revert(struct cw_pin *pin, const struct cw_pin *before)
{
	struct cw_cpuset held = cw_pin_held(pin);

	if (!cw_cpuset_equal(&held, &before->cpus))
		cw_pin_release(pin);
	cw_pin_detach(pin);
	pin->spec = before->spec;
	pin->origin = before->origin;
	pin->cpus = before->cpus;
	memcpy(pin->device_nodes, before->device_nodes, sizeof(pin->device_nodes));
}

/* Its CPUs go even if the host cannot be put back, since then nothing was changed there either. */
static void abandon(struct cw_pin *pin, bool may_have_written)
{
	struct cw_pins *pins = pin->pins;
	struct cw_error error;

	pin->is_leaving = true;
	if (may_have_written && cw_pins_remove_leaving(pins, &error) == 0)
		return;
	if (may_have_written)
		cw_log_warning("%s: %s", pin->spec.workload.text, error.message);
	cw_pin_release(pin);
	cw_pin_free(&pin);
	cw_pins_announce_cgroups(pins);
}

static void warn(json_t *warnings, const struct cw_error *text)
{
	(void)json_array_append_new(warnings, cw_json_from_text(text->message));
}

static void warn_of_setting(json_t *warnings, const struct cw_pin *pin, const char *setting,
			    const struct cw_cpuset *cpus)
{
	struct cw_error text;

	if (cw_cpuset_is_empty(cpus))
		return;
	cw_error_format(&text, "%s has %s=%.200s of its own, which the pin overrides",
			pin->spec.workload.text, setting, CW_CPULIST(cpus));
	cw_log_warning("%s", text.message);
	warn(warnings, &text);
}

static json_t *list_warnings(const struct cw_pin *pin, const struct cw_pin *before,
			     const struct findings *found)
{
	const char *cause = cw_locality_cause(&pin->spec.cpuset);
	json_t *warnings = json_array();
	struct cw_error text;

	if (!cause && before && cw_cpuset_equal(&before->cpus, &pin->cpus))
		cause = "but it had them already; unpin it first to move it";
	if (cw_locality_is_poor(cw_ledger_topology(pin->pins->config.ledger), &pin->cpus, cause,
				pin->device_nodes, pin->spec.device_count, &text))
		warn(warnings, &text);
	if (!before) {
		warn_of_setting(warnings, pin, "AllowedCPUs", &found->unit.cpus.allowed);
		warn_of_setting(warnings, pin, "CPUAffinity", &found->unit.cpus.affinity);
	}
	return warnings;
}

int cw_pins_pin(struct cw_pins *pins, const struct cw_pin_spec *spec, uint64_t asked_ns,
		json_t **reply, struct cw_error *error)
{
	struct findings found = { .spec = *spec };
	int r = investigate(pins, &found, asked_ns, error);
	struct cw_pin *pin = cw_pins_find(pins, &found.spec.workload), before;
	bool is_new = !pin;

	if (r < 0)
		return r;
	pin = pin ?: cw_pin_new(pins, &found.spec, CW_PIN_BY_COMMAND);
	if (!pin)
		return cw_fail_oom(error);
	before = *pin;
	r = establish(pin, &found, error);
	if (r == 0) {
		*reply = cw_pin_json(pin);
		(void)json_object_set_new(*reply, "warnings",
					  list_warnings(pin, is_new ? NULL : &before, &found));
		return 0;
	}
	if (is_new)
		abandon(pin, !cw_cpuset_is_empty(&pin->cpus));
	else
		revert(pin, &before);
	cw_pins_check(pins);
	return r;
}

static struct cw_pin *find_by_any_name(const struct cw_pins *pins,
				       const struct cw_pin_workload *workload)
{
	struct findings found = { .spec.workload = *workload };
	struct cw_pin *pin = cw_pins_find(pins, workload);

	if (pin || workload->kind != CW_PIN_UNIT ||
	    find_unit(pins, &found, &(struct cw_error){ "" }) < 0)
		return pin;
	return cw_pins_find(pins, &found.spec.workload);
}

int cw_pins_unpin(struct cw_pins *pins, const struct cw_pin_workload *workload, json_t **reply,
		  struct cw_error *error)
{
	struct cw_pin *pin = find_by_any_name(pins, workload);
	json_auto_t *description = NULL;
	int r = check_origin(pin, error);

	if (r < 0)
		return r;
	if (!pin)
		return cw_fail(error, -ENOENT, "%s is not pinned; see 'cpuwarden status'",
			       workload->text);
	if (pin->origin == CW_PIN_BY_LABEL && pin->cgroup_id)
		return cw_fail(error, -EPERM,
			       "%s is pinned by its label; make the container again without it",
			       workload->text);
	description = cw_pin_json(pin);
	pin->is_leaving = true;
	r = cw_pins_remove_leaving(pins, error);
	if (r < 0)
		return r;
	r = cw_pins_save(pins, error);
	if (r < 0)
		return cw_fail(error, r, "done, but a restart will undo it: %s", error->message);
	*reply = CW_TAKE_PTR(description);
	return 0;
}
