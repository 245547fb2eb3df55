/* One pin, and the CPUs that it holds. */
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "cgroup/cgroup.h"
#include "cgroup/systemd.h"
#include "kernel/hwloc.h"
#include "source/pin/internal.h"

const char *cw_pin_origin_name(enum cw_pin_origin origin)
{
	static const char *const names[CW_PIN_ORIGIN_COUNT] = { "command", "file", "label" };

	return names[origin];
}

struct cw_pin *cw_pin_new(struct cw_pins *pins, const struct cw_pin_spec *spec,
			  enum cw_pin_origin origin)
{
	struct cw_pin *pin = malloc(sizeof(*pin));

	if (!pin)
		return NULL;
	*pin = (struct cw_pin){ .pins = pins, .spec = *spec, .origin = origin };
	TAILQ_INSERT_TAIL(&pins->list, pin, link);
	return pin;
}

void cw_pin_free(struct cw_pin **pin)
{
	if (*pin)
		TAILQ_REMOVE(&(*pin)->pins->list, *pin, link);
	cw_free(pin);
}

struct cw_pin *cw_pins_find(const struct cw_pins *pins, const struct cw_pin_workload *workload)
{
	cw_pins_foreach(pin, pins)
		if (strcmp(pin->spec.workload.text, workload->text) == 0)
			return pin;
	return NULL;
}

bool cw_pin_is_scope(const struct cw_pin *pin)
{
	enum cw_pin_kind kind = pin->spec.workload.kind;

	return (kind == CW_PIN_DOCKER || kind == CW_PIN_PODMAN) && *pin->cgroup &&
	       cw_systemd_is_unit(pin->cgroup);
}

struct cw_container_info cw_pin_info(const struct cw_pin *pin)
{
	enum cw_pin_kind kind = pin->spec.workload.kind;
	struct cw_container_info info = {
		.identity = cw_pin_identity(&pin->spec.workload),
		.qos = CW_QOS_GUARANTEED,
		.cpu_milli = pin->spec.count * INT64_C(1000),
		.prefers_devices = true,
		.cpuset = pin->spec.cpuset,
		.tuning = pin->spec.tuning,
		.keeps_quota = true,
		.manager_is_told = kind == CW_PIN_UNIT,
		.privileged = pin->delegates,
		.is_starting = pin->set_up_by_ns,
		/* No cgroup above it is ours to widen. */
		.tree_length = strlen(pin->cgroup),
		.has_runtime = kind == CW_PIN_DOCKER || kind == CW_PIN_PODMAN,
		.is_scope = cw_pin_is_scope(pin),
	};

	(void)cw_text_copy(info.cgroup, sizeof(info.cgroup), pin->cgroup);
	for (size_t i = 0; i < pin->spec.device_count; i++)
		cw_container_add_device(&info, pin->device_nodes[i]);
	return info;
}

static const struct cw_assignment *assignment_of(const struct cw_pin *pin)
{
	const struct cw_pin_workload *workload = &pin->spec.workload;

	return cw_ledger_find(pin->pins->config.ledger, workload->text,
			      cw_pin_workload_name(workload));
}

struct cw_cpuset cw_pin_held(const struct cw_pin *pin)
{
	const struct cw_assignment *assignment = assignment_of(pin);

	return assignment ? assignment->cpus : (struct cw_cpuset){ 0 };
}

struct cw_owner_cpus cw_pin_owner_cpus(const struct cw_pin *pin)
{
	return cw_owner_cpus_of(pin->pins->config.ledger, assignment_of(pin), &pin->spec.tuning);
}

bool cw_pin_keeps_cpus(const struct cw_pin *pin, const struct cw_pin_spec *spec)
{
	return cw_pin_spec_fits(spec, &pin->cpus) &&
	       cw_pin_spec_idles_siblings(spec) == cw_pin_spec_idles_siblings(&pin->spec);
}

void cw_pin_set_spec(struct cw_pin *pin, const struct cw_pin_spec *spec)
{
	if (cw_pin_spec_idles_siblings(spec) != cw_pin_spec_idles_siblings(&pin->spec))
		pin->cpus = (struct cw_cpuset){ 0 };
	pin->spec = *spec;
}

int cw_pin_reclaim(struct cw_pin *pin)
{
	struct cw_container_info info = cw_pin_info(pin);
	const struct cw_request request = { CW_REQUEST_RECLAIM, .container = &info };

	if (!cw_pin_spec_fits(&pin->spec, &pin->cpus))
		return -ENOENT;
	info.cpuset = pin->cpus;
	return cw_emit(&pin->pins->config.sink, &request, NULL);
}

static int admit(struct cw_pin *pin, struct cw_error *error)
{
	const struct cw_container_info info = cw_pin_info(pin);
	const struct cw_request request = { CW_REQUEST_ADMIT, .container = &info };
	struct cw_answer answer;
	int r = cw_emit(&pin->pins->config.sink, &request, &answer);

	if (r < 0)
		return cw_fail(error, r, "%s: %s", cw_refusal_reason_name(answer.refusal.reason),
			       answer.refusal.error.message);
	return 0;
}

static void note_cpus(struct cw_pin *pin)
{
	struct cw_cpuset held = cw_pin_held(pin);

	pin->shortage = (struct cw_error){ "" };
	if (cw_cpuset_is_empty(&pin->cpus))
		cw_log_info("%s has CPUs %s", pin->spec.workload.text, CW_CPULIST(&held));
	else if (!cw_cpuset_equal(&pin->cpus, &held))
		cw_log_warning("%s has CPUs %s now, in place of %s", pin->spec.workload.text,
			       CW_CPULIST(&held), CW_CPULIST(&pin->cpus));
	pin->cpus = held;
}

static bool has_all_cpus(const struct cw_pin *pin)
{
	const struct cw_assignment *assignment = assignment_of(pin);

	return assignment && cw_pin_spec_fits(&pin->spec, &assignment->cpus) &&
	       assignment->idles_siblings == cw_pin_spec_idles_siblings(&pin->spec);
}

int cw_pin_acquire(struct cw_pin *pin, struct cw_error *error)
{
	int r;

	(void)cw_pin_reclaim(pin);
	r = has_all_cpus(pin) ? 0 : admit(pin, error);
	if (r == 0)
		note_cpus(pin);
	return r;
}

void cw_pin_settle(struct cw_pin *pin)
{
	struct cw_cpuset available = cw_ledger_available(pin->pins->config.ledger);
	struct cw_cpuset held = cw_pin_held(pin);
	bool is_short = !cw_cpuset_is_empty(&held) && cw_cpuset_count(&held) < pin->spec.count;

	/* Its others are offline. The allocator replaces them for one that runs. */
	if (is_short)
		(void)cw_pin_reclaim(pin);
	if (has_all_cpus(pin)) {
		note_cpus(pin);
	} else if (is_short) {
		cw_error_format(&pin->shortage, "some of its CPUs are offline or withheld");
	} else if (!*pin->shortage.message || !cw_cpuset_equal(&available, &pin->available)) {
		/* Each refusal is an event, so it asks again only when the answer may differ. */
		pin->available = available;
		(void)cw_pin_acquire(pin, &pin->shortage);
	}
}

void cw_pin_release(struct cw_pin *pin)
{
	const struct cw_request ended = { CW_REQUEST_POD_ENDED, .pod_uid = pin->spec.workload.text,
					  .withholds_cpus = pin->pins->is_reloading };

	cw_pin_detach(pin);
	(void)cw_emit(&pin->pins->config.sink, &ended, NULL);
	pin->shortage = (struct cw_error){ "" };
}

int cw_pin_locate_devices(const struct cw_pin_spec *spec, uint64_t nodes[CW_MAX_DEVICES],
			  struct cw_error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < spec->device_count; i++)
		r = cw_hwloc_device_nodes(NULL, spec->devices[i], &nodes[i], error);
	return r;
}

void cw_pin_set_problem(const struct cw_pin *pin, struct cw_error *problem,
			const struct cw_error *cause)
{
	if (cause && strcmp(cause->message, problem->message) != 0)
		cw_log_warning("%s: %s", pin->spec.workload.text, cause->message);
	*problem = cause ? *cause : (struct cw_error){ "" };
}

json_t *cw_pin_json(const struct cw_pin *pin)
{
	const char *problem = *pin->shortage.message  ? pin->shortage.message
			      : *pin->trouble.message ? pin->trouble.message
						      : pin->inquiry.message;
	CW_AUTO_CLOSE int fd = *pin->cgroup ? cw_hierarchy_open(pin->pins->config.hierarchy,
								CW_CONTROLLER_CPUSET, pin->cgroup)
					    : -ENOENT;
	struct cw_cpuset held = cw_pin_held(pin);

	return json_pack("{ss ss so sb so}", "target", pin->spec.workload.text, "origin",
			 cw_pin_origin_name(pin->origin), "cpus", cw_json_from_cpuset(&held),
			 "running", fd >= 0 && cw_cgroup_is_populated(fd), "problem",
			 *problem ? cw_json_from_text(problem) : json_null());
}
