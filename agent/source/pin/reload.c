/* Makes the pins those that --workloads declares. Nothing changes until all is known to fit. */
#include <string.h>

#include "base/log.h"
#include "policy/locality.h"
#include "source/pin/internal.h"
#include "source/pin/workloads.h"

#define foreach_declaration(one, workloads)                                                        \
	for (struct cw_declaration * (one) = (workloads)->each;                                    \
	     (one) && (one) < (workloads)->each + (workloads)->count; (one)++)

static bool is_unchanged(const struct cw_pins *pins, const struct cw_declaration *declaration)
{
	const struct cw_pin *pin = cw_pins_find(pins, &declaration->spec.workload);

	return pin && cw_pin_spec_equal(&pin->spec, &declaration->spec);
}

/* What is declared may be installed or made later. */
static int find_cgroup(const struct cw_pins *pins, struct cw_declaration *declaration,
		       struct cw_error *error)
{
	struct cw_pin_workload *workload = &declaration->spec.workload;
	struct cw_unit unit;
	int r;

	if (workload->kind == CW_PIN_CGROUP)
		return cw_cgroup_path_join(declaration->cgroup, "/",
					   cw_pin_workload_name(workload));
	if (workload->kind != CW_PIN_UNIT || is_unchanged(pins, declaration))
		return 0;
	r = cw_pins_describe_unit(pins, workload, &unit, error);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	(void)cw_text_copy(declaration->cgroup, CW_CGROUP_PATH_SIZE, unit.cgroup);
	return cw_pin_workload_make(CW_PIN_UNIT, unit.name, workload, error);
}

static int resolve(const struct cw_pins *pins, struct cw_workloads *workloads,
		   struct cw_error *error)
{
	foreach_declaration(one, workloads) {
		int r = find_cgroup(pins, one, error);

		if (r == 0 && !is_unchanged(pins, one))
			r = cw_pin_locate_devices(&one->spec, one->device_nodes, error);
		if (r < 0)
			return cw_field_fail(one->field, error, "%s", error->message);
		/* An alias may have turned out to be another's unit. */
		r = cw_workloads_check_unique(workloads, one, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static const struct cw_declaration *declaration_of(const struct cw_workloads *workloads,
						   const struct cw_pin *pin)
{
	foreach_declaration(one, workloads)
		if (strcmp(one->spec.workload.text, pin->spec.workload.text) == 0)
			return one;
	return NULL;
}

static int check_cgroup(const struct cw_pins *pins, const struct cw_workloads *workloads,
			const struct cw_declaration *one, struct cw_error *error)
{
	if (!*one->cgroup)
		return 0;
	for (const struct cw_declaration *other = workloads->each; other < one; other++)
		if (cw_pin_check_apart(one->cgroup, other->cgroup, &other->spec.workload, error) <
		    0)
			return -EBUSY;
	return cw_pins_check_cgroup(pins, &one->spec.workload, one->cgroup, error);
}

/* The ledger as it will be once the pins that leave or change have given their CPUs up. */
static int copy_ledger(const struct cw_pins *pins, const struct cw_workloads *workloads,
		       struct cw_ledger **copy, struct cw_error *error)
{
	const struct cw_ledger *ledger = pins->config.ledger;
	size_t count;
	const struct cw_assignment *assignments = cw_ledger_assignments(ledger, &count);
	int r = cw_ledger_new(cw_ledger_topology(ledger), cw_ledger_config(ledger), copy, error);

	for (size_t i = 0; r == 0 && i < count; i++)
		r = cw_ledger_keep(*copy, &assignments[i], error);
	cw_pins_foreach(pin, pins) {
		const struct cw_declaration *declaration = declaration_of(workloads, pin);

		if (r == 0 && (pin->is_leaving ||
			       (declaration && !cw_pin_keeps_cpus(pin, &declaration->spec))))
			(void)cw_ledger_release_pod(*copy, pin->spec.workload.text);
	}
	return r;
}

static int try_to_admit(struct cw_ledger *ledger, const struct cw_declaration *one,
			struct cw_error *error)
{
	const struct cw_container_spec container = {
		.name = cw_pin_workload_name(&one->spec.workload),
		.cpu_milli = one->spec.count * INT64_C(1000),
		.device_nodes = one->device_nodes,
		.device_count = one->spec.device_count,
		.prefers_devices = true,
		.idles_siblings = cw_pin_spec_idles_siblings(&one->spec),
		.cpuset = cw_cpuset_is_empty(&one->spec.cpuset) ? NULL : &one->spec.cpuset,
	};
	const struct cw_pod_spec pod = { one->spec.workload.text, CW_QOS_GUARANTEED,
					 .containers = &container, .container_count = 1 };
	struct cw_refusal refusal;
	int r = cw_ledger_admit(ledger, &pod, &refusal);
	size_t count;
	const struct cw_assignment *assignments = cw_ledger_assignments(ledger, &count);

	if (r == 0)
		return 0;
	for (size_t i = 0; r == -EBUSY && i < count; i++)
		if (cw_cpuset_overlaps(&assignments[i].cpus, &one->spec.cpuset))
			return cw_fail(error, r, "%s: %s has %s", refusal.error.message,
				       assignments[i].container, CW_CPULIST(&assignments[i].cpus));
	return cw_fail(error, r, "%s", refusal.error.message);
}

static int rehearse(const struct cw_pins *pins, const struct cw_workloads *workloads,
		    struct cw_error *error)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
	int r = copy_ledger(pins, workloads, &ledger, error);

	if (r < 0)
		return r;
	foreach_declaration(one, workloads)
		if (!is_unchanged(pins, one) && (check_cgroup(pins, workloads, one, error) < 0 ||
						 try_to_admit(ledger, one, error) < 0))
			return cw_field_fail(one->field, error, "%s: %s", one->spec.workload.text,
					     error->message);
	return 0;
}

static int apply(struct cw_pins *pins, const struct cw_declaration *one, struct cw_error *error)
{
	bool stays = is_unchanged(pins, one);
	struct cw_pin *pin = cw_pins_find(pins, &one->spec.workload)
				     ?: cw_pin_new(pins, &one->spec, CW_PIN_BY_FILE);
	struct cw_containers *containers = cw_pins_containers(pins, one->spec.workload.kind);
	struct cw_error remark;

	if (!pin)
		return cw_fail_oom(error);
	pin->origin = CW_PIN_BY_FILE;
	if (stays)
		return 0;
	cw_pin_detach(pin);
	cw_pin_set_spec(pin, &one->spec);
	memcpy(pin->device_nodes, one->device_nodes, sizeof(pin->device_nodes));
	if (*one->cgroup)
		cw_pin_move(pin, one->cgroup);
	cw_pin_settle(pin);
	cw_pin_follow(pin, 0);
	if (cw_locality_is_poor(cw_ledger_topology(pins->config.ledger), &pin->cpus,
				cw_locality_cause(&pin->spec.cpuset), pin->device_nodes,
				pin->spec.device_count, &remark))
		cw_log_warning("%s: %s", pin->spec.workload.text, remark.message);
	if (containers)
		cw_containers_review(containers);
	return 0;
}

/* Named CPUs first, lest the others take them. The rest by name, so that files can be reordered. */
static int compare_declarations(const void *left, const void *right)
{
	const struct cw_pin_spec *a = &((const struct cw_declaration *)left)->spec;
	const struct cw_pin_spec *b = &((const struct cw_declaration *)right)->spec;

	return (cw_cpuset_is_empty(&a->cpuset) - cw_cpuset_is_empty(&b->cpuset))
		       ?: strcmp(a->workload.text, b->workload.text);
}

static int prepare(struct cw_pins *pins, struct cw_workloads *workloads, struct cw_error *error)
{
	int r = cw_workloads_read(workloads, pins->config.workloads,
				  pins->config.workloads_may_be_missing, error);

	if (r == 0)
		r = resolve(pins, workloads, error);
	if (r < 0)
		return r;
	if (workloads->each)
		qsort(workloads->each, workloads->count, sizeof(*workloads->each),
		      compare_declarations);
	cw_pins_foreach(pin, pins)
		pin->is_leaving = pin->origin == CW_PIN_BY_FILE && !declaration_of(workloads, pin);
	r = workloads->count ? rehearse(pins, workloads, error) : 0;
	cw_pins_foreach(pin, pins)
		pin->is_leaving &= r == 0;
	return r;
}

static int reload(struct cw_pins *pins, struct cw_error *error)
{
	CW_AUTO(cw_workloads_clear) struct cw_workloads workloads = { 0 };
	int r = prepare(pins, &workloads, error);

	pins->must_read_workloads = false;
	if (r == 0)
		r = cw_pins_remove_leaving(pins, error);
	if (r < 0)
		return cw_fail(error, r, "%s; the pins stay as they were", error->message);

	/* All before any, so that two pins can trade CPUs. */
	cw_pins_foreach(pin, pins) {
		const struct cw_declaration *declaration = declaration_of(&workloads, pin);

		if (declaration && !is_unchanged(pins, declaration) &&
		    !cw_pin_keeps_cpus(pin, &declaration->spec))
			cw_pin_release(pin);
	}
	foreach_declaration(one, &workloads)
		r = r < 0 ? r : apply(pins, one, error);
	return r < 0 ? r : cw_pins_persist(pins, error);
}

/* The rehearsal counts on the CPUs that are given up, so no waiting pod may take them midway. */
int cw_pins_reload(struct cw_pins *pins, struct cw_error *error)
{
	int r;

	pins->is_reloading = true;
	r = reload(pins, error);
	pins->is_reloading = false;
	(void)cw_emit(&pins->config.sink, &(struct cw_request){ .type = CW_REQUEST_RETRY }, NULL);
	return r;
}
