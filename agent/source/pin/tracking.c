#include "source/pin/tracking.h"

#include <string.h>

#include "base/clock.h"
#include "cgroup/cgroup.h"
#include "kernel/threads.h"
#include "source/pin/affinity.h"
#include "source/pin/container_cgroup.h"
#include "source/pin/containers.h"
#include "source/pin/kind.h"
#include "source/pin/pin.h"
#include "source/pin/restore.h"
#include "source/pin/rules.h"
#include "source/pin/vm.h"

/* How long a manager may go on writing the cpuset of a cgroup that it has just made. */
#define SET_UP_NS CW_SECOND
/* A runtime that is still at work gets this much more. */
#define SLOW_SET_UP_NS (30 * CW_SECOND)

struct cw_container_info cw_pin_info(const struct cw_pin *pin)
{
	const struct cw_pin_kind_ops *ops = cw_pin_ops(pin);
	const struct cw_pin_terms *terms = &pin->terms;
	struct cw_container_info info = {
		.identity = cw_pin_identity(&terms->spec.workload),
		.qos = CW_QOS_GUARANTEED,
		.demand = cw_demand_near_devices(&terms->spec.demand),
		.memory = terms->memory,
		.manager_binds_memory = terms->binds_memory,
		.keeps_quota = true,
		.runs_on_host = true,
		.is_pin = true,
		.manager_is_told = ops->tell,
		.may_move_tasks = terms->delegates,
		.is_starting = pin->set_up_by_ns,
		/* The agent must not widen any cgroup above a pin's. */
		.tree_length = strlen(terms->cgroup),
		.has_subgroup = ops->engine,
		.manager_keeps_copy = ops->has_scope && cw_systemd_is_unit(terms->cgroup),
	};

	(void)cw_text_copy(info.cgroup, sizeof(info.cgroup), terms->cgroup);
	cw_pin_describe_vm(terms, &info);
	return info;
}

void cw_pin_detach(struct cw_pin *pin)
{
	const struct cw_request stop = { CW_REQUEST_STOP, .cgroup_id = pin->cgroup_id };

	pin->set_up_by_ns = 0;
	if (CW_TAKE(pin->cgroup_id, 0))
		(void)cw_emit(&pin->pins->config.sink, &stop, NULL);
}

void cw_pin_move(struct cw_pin *pin, const char *path)
{
	struct cw_pin_terms *terms = &pin->terms;
	struct cw_cpuset left_behind;
	struct cw_error error;

	if (strcmp(path, terms->cgroup) == 0)
		return;
	cw_pin_detach(pin);
	left_behind = cw_pins_marked_cpus(pin->pins, terms->cgroup);
	if (!cw_cpuset_is_empty(&left_behind))
		(void)cw_pin_new_leaving(pin->pins, &terms->spec.workload, terms->cgroup);
	if (*path && cw_pin_check_cgroup(pin, path, &error) < 0) {
		cw_pin_set_problem(pin, &pin->cgroup_problem, &error);
		path = "";
	}
	(void)cw_text_copy(terms->cgroup, sizeof(terms->cgroup), path);
	cw_pins_announce_cgroups(pin->pins);
	cw_retry_now(&pin->pins->check);
}

static int start(struct cw_pin *pin, int fd, uint64_t id, uint64_t made_ns, struct cw_error *error)
{
	CW_AUTO(cw_affinities_restore) struct cw_affinities affinities = { 0 };
	const struct cw_container_info info = cw_pin_info(pin);
	struct cw_request request = { CW_REQUEST_START, .container = &info };
	struct cw_answer answer;
	int r;

	request.has_tasks = cw_cgroup_is_populated(fd);
	/* The cgroup's age bounds the time run unplaced. systemd places a unit from its start. */
	if (made_ns && !info.manager_is_told)
		request.running_since_ns = request.has_tasks ? made_ns : cw_now();
	request.was_placed = id == pin->placed_id;
	pin->is_unmarked = !cw_pins_may_write(pin->pins);
	if (!pin->is_unmarked)
		cw_pin_prepare_cgroup(pin, &affinities);
	r = cw_emit(&pin->pins->config.sink, &request, &answer);
	pin->cgroup_id = answer.cgroup_id;
	cw_pin_widen_affinity(pin);
	if (r < 0 && cw_pin_check_ancestors(pin, error) == 0)
		*error = answer.refusal.error;
	return cw_cgroup_is_gone(r) ? 0 : r;
}

/* Before the sync, a cgroup that no agent has marked was made while none ran. */
static bool was_placed_by_manager(const struct cw_pin *pin, int fd, uint64_t made_ns)
{
	return cw_pin_ops(pin)->tell &&
	       (made_ns || (!pin->pins->is_synced &&
			    !cw_pins_read_mark(pin->pins, fd, &(struct cw_pin_workload){ 0 })));
}

static int take_charge(struct cw_pin *pin, int fd, uint64_t id, uint64_t made_ns,
		       struct cw_error *error)
{
	int r;

	cw_pin_detach(pin);
	if (cw_pin_must_wait(pin))
		return 0;
	/* While the cgroup was gone, the shield may have narrowed the service above it. */
	if (!pin->is_spared || !cw_unit_of_cgroup(pin->terms.cgroup))
		cw_pins_announce_cgroups(pin->pins);
	/* On v2 the write would succeed, but could leave the cgroup on all of its parent's CPUs. */
	r = cw_pin_check_ancestors(pin, error);
	if (r < 0)
		return r;

	if (made_ns) {
		pin->set_up_by_ns = cw_now() + SET_UP_NS;
		pin->is_untold = true;
		cw_pins_step_soon(pin->pins);
	}
	if (was_placed_by_manager(pin, fd, made_ns))
		pin->placed_id = id;
	return start(pin, fd, id, made_ns, error);
}

static bool has_been_set_up(const struct cw_pin *pin, int fd)
{
	uint64_t now = cw_now();

	if (!pin->set_up_by_ns || now < pin->set_up_by_ns)
		return false;
	if (pin->is_being_started && now < pin->set_up_by_ns + SLOW_SET_UP_NS)
		return false;
	return !cw_pin_ops(pin)->engine || now >= pin->set_up_by_ns + SLOW_SET_UP_NS ||
	       !cw_cgroup_is_populated(fd) ||
	       cw_program_has_begun(pin->pins->config.hierarchy, pin->terms.cgroup);
}

static int attach(struct cw_pin *pin, uint64_t made_ns, struct cw_error *error)
{
	bool is_set_up;
	uint64_t id = 0;
	CW_AUTO_CLOSE int fd =
		cw_pin_governs_cgroup(pin)
			? cw_cgroup_open(pin->pins->config.hierarchy, pin->terms.cgroup, &id)
			: -ENOENT;

	if (fd < 0 && !cw_cgroup_is_gone(fd))
		return cw_fail(error, fd, "cannot open cgroup %.500s: %s", pin->terms.cgroup,
			       strerror(-fd));
	if (fd < 0) {
		cw_pin_detach(pin);
		return 0;
	}
	if (id != pin->cgroup_id)
		return take_charge(pin, fd, id, made_ns, error);
	is_set_up = has_been_set_up(pin, fd);
	/* By now it shows whether its processes stay in the cgroup, so ask the manager again. */
	if (is_set_up) {
		pin->set_up_by_ns = 0;
		pin->is_untold = true;
	}
	if (is_set_up || *pin->cgroup_problem.message ||
	    (pin->is_unmarked && cw_pins_may_write(pin->pins)))
		return start(pin, fd, id, 0, error);
	return 0;
}

void cw_pin_attach(struct cw_pin *pin, uint64_t made_ns)
{
	struct event *timer = pin->pins->set_up_timer;
	struct cw_error error;

	if (attach(pin, made_ns, &error) < 0)
		cw_pin_set_problem(pin, &pin->cgroup_problem, &error);
	else if (pin->cgroup_id)
		cw_pin_set_problem(pin, &pin->cgroup_problem, NULL);
	if (pin->set_up_by_ns && !evtimer_pending(timer, NULL))
		(void)event_add(timer, CW_TIMEVAL(SET_UP_NS + 10 * CW_MILLISECOND));
}

/* A new cgroup with a matching name does not replace the pin's cgroup while that still exists. */
static bool is_its_new_cgroup(struct cw_pin *pin, const char *path)
{
	const struct cw_pin_kind_ops *ops = cw_pin_ops(pin);

	if (!ops->has_cgroup || strcmp(path, pin->terms.cgroup) == 0 || !ops->has_cgroup(pin, path))
		return false;
	cw_pin_attach(pin, 0);
	return !pin->cgroup_id;
}

/* Returns whether the cgroup is a container's. */
static bool note_made(struct cw_pins *pins, const char *path, uint64_t made_ns)
{
	bool is_containers = false;

	cw_pins_foreach(pin, pins) {
		if (!cw_pin_is_in_force(pin))
			continue;
		if (is_its_new_cgroup(pin, path))
			cw_pin_move(pin, path);
		if (strcmp(pin->terms.cgroup, path) == 0)
			cw_pin_attach(pin, made_ns);
	}
	cw_containers_foreach(containers, pins)
		is_containers |= cw_containers_note_made(containers, path, made_ns);
	return is_containers;
}

void cw_pins_take_event(const struct cw_cgroup_event *event, void *context)
{
	struct cw_pins *pins = context;
	struct cw_pin *pin;

	if (event->type == CW_CGROUP_MADE && cw_pins_may_contain(pins, event->path))
		(void)note_made(pins, event->path, event->time_ns);
	if (event->type != CW_CGROUP_REMOVED)
		return;
	/* If the path exists again, the new cgroup was made after this event. */
	pin = cw_pins_find_by_cgroup(pins, event->path);
	if (pin)
		cw_pin_attach(pin, event->time_ns);
	cw_containers_foreach(containers, pins)
		cw_containers_note_removed(containers, event->path);
}

static bool visit(const char *path, void *pins)
{
	return cw_pins_may_contain(pins, path) &&
	       (!note_made(pins, path, 0) || cw_container_cgroup_is_pods(path));
}

void cw_pins_scan(void *context)
{
	const struct cw_cgroup_visitor visitor = { .should_enter = visit, .context = context };
	struct cw_pins *pins = context;
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(pins->config.hierarchy, CW_CONTROLLER_CPUSET, "/");

	cw_containers_foreach(containers, pins)
		cw_containers_forget_removed(containers);
	if (fd >= 0)
		(void)cw_cgroup_walk(fd, "/", &visitor);
}
