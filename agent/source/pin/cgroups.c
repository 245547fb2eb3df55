/* Which cgroup is which pin's, from its making to its removal. */
#include <string.h>

#include "base/clock.h"
#include "cgroup/cgroup.h"
#include "cgroup/partition.h"
#include "source/pin/internal.h"

/* How long a manager may go on writing the cpuset of a cgroup that it has just made. */
#define SET_UP_NS CW_SECOND

static bool is_rootless(const char *path)
{
	const char *manager = strstr(path, "/user@");

	return manager && strstr(manager, ".service/");
}

static bool holds_agent(const struct cw_hierarchy *hierarchy, const char *path)
{
	char own[CW_CGROUP_PATH_SIZE];

	return cw_hierarchy_locate(hierarchy, getpid(), getpid(), own) == 0 &&
	       cw_cgroup_path_is_within(own, path);
}

int cw_pin_check_apart(const char *path, const char *other_path,
		       const struct cw_pin_workload *other, struct cw_error *error)
{
	if (*other_path && (cw_cgroup_path_is_within(path, other_path) ||
			    cw_cgroup_path_is_within(other_path, path)))
		return cw_fail(error, -EBUSY,
			       "cgroup %.300s overlaps that of %s, and pins cannot nest", path,
			       other->text);
	return 0;
}

int cw_pins_check_cgroup(const struct cw_pins *pins, const struct cw_pin_workload *workload,
			 const char *path, struct cw_error *error)
{
	if (cw_trees_contain(pins->config.trees, path) ||
	    cw_trees_lie_below(pins->config.trees, path))
		return cw_fail(error, -EPERM,
			       "cgroup %.500s is in or above the pods of kubelet or of 'cpuwarden "
			       "run', which are placed by their requests",
			       path);
	if (is_rootless(path))
		return cw_fail(
			error, -EPERM,
			"cgroup %.500s is rootless: it belongs to a user's own systemd, which "
			"would undo its cpuset; run the workload as a system service",
			path);
	if (strcmp(path, "/init.scope") == 0 || holds_agent(pins->config.hierarchy, path))
		return cw_fail(error, -EPERM,
			       "cgroup %.500s holds systemd or this agent, which belong on the "
			       "reserved CPUs",
			       path);
	cw_pins_foreach(other, pins)
		if (!other->is_leaving && strcmp(other->spec.workload.text, workload->text) != 0 &&
		    cw_pin_check_apart(path, other->cgroup, &other->spec.workload, error) < 0)
			return -EBUSY;
	return 0;
}

/* The CPUs of a partition are in no cpuset above it. */
static struct cw_cpuset needed_from_ancestors(const struct cw_pin *pin)
{
	CW_AUTO_CLOSE int fd =
		cw_hierarchy_open(pin->pins->config.hierarchy, CW_CONTROLLER_CPUSET, pin->cgroup);
	struct cw_owner_cpus cpus = cw_pin_owner_cpus(pin);
	struct cw_cpuset allowed = cw_owner_cpus_allowed(&cpus), granted = { 0 };

	(void)cw_cgroup_read_cpus_at(fd, CW_GRANTED_FILE, &granted);
	return cw_cpuset_minus(&allowed, &granted);
}

int cw_pin_check_ancestors(const struct cw_pin *pin, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = pin->pins->config.hierarchy;
	struct cw_cpuset held = needed_from_ancestors(pin), allowed;
	char path[CW_CGROUP_PATH_SIZE];
	int r = 0;

	/* The topmost is the cause. */
	(void)cw_text_copy(path, sizeof(path), pin->cgroup);
	while (*path && cw_cgroup_path_ascend(path)) {
		CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);

		if (fd >= 0 &&
		    cw_cgroup_read_cpus_at(fd, cw_cgroup_effective_file(hierarchy), &allowed) ==
			    0 &&
		    !cw_cpuset_is_subset(&held, &allowed))
			r = cw_fail(
				error, -ERANGE,
				"cgroup %.300s above it allows only CPUs '%.100s', and not all of "
				"%.100s; widen that, move the workload out of it, or name CPUs "
				"that it allows",
				path, CW_CPULIST(&allowed), CW_CPULIST(&held));
	}
	return r;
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
	struct cw_error error;

	if (strcmp(path, pin->cgroup) == 0)
		return;
	cw_pin_detach(pin);
	if (*path && cw_pins_check_cgroup(pin->pins, &pin->spec.workload, path, &error) < 0) {
		cw_pin_set_problem(pin, &pin->trouble, &error);
		path = "";
	}
	(void)cw_text_copy(pin->cgroup, sizeof(pin->cgroup), path);
	cw_pins_announce_cgroups(pin->pins);
	cw_pins_check_soon(pin->pins);
}

static int start(struct cw_pin *pin, int fd, uint64_t made_ns, struct cw_error *error)
{
	CW_AUTO(cw_affinities_restore) struct cw_affinities affinities = { .except = pin->cgroup };
	const struct cw_container_info info = cw_pin_info(pin);
	struct cw_request request = { CW_REQUEST_START, .container = &info };
	struct cw_answer answer;
	int r;

	request.has_tasks = cw_cgroup_is_populated(fd);
	/* It has run for no longer than it has existed. A unit was placed by systemd. */
	if (made_ns && !info.manager_is_told)
		request.running_since_ns = request.has_tasks ? made_ns : cw_now();
	if (cw_pins_may_write(pin->pins) && cw_pin_note_controllers(pin))
		cw_affinities_save(&affinities, pin->pins->config.hierarchy,
				   pin->pins->config.trees);
	r = cw_emit(&pin->pins->config.sink, &request, &answer);
	pin->cgroup_id = answer.cgroup_id;
	if (r < 0 && cw_pin_check_ancestors(pin, error) == 0)
		*error = answer.refusal.error;
	return cw_cgroup_is_gone(r) ? 0 : r;
}

int cw_pin_attach(struct cw_pin *pin, uint64_t made_ns, struct cw_error *error)
{
	uint64_t id = 0, now = cw_now();
	CW_AUTO_CLOSE int fd =
		*pin->cgroup ? cw_cgroup_open(pin->pins->config.hierarchy, pin->cgroup, &id)
			     : -ENOENT;
	bool is_set_up = pin->set_up_by_ns && now >= pin->set_up_by_ns;

	if (fd < 0 && !cw_cgroup_is_gone(fd))
		return cw_fail(error, fd, "cannot open cgroup %.500s: %s", pin->cgroup,
			       strerror(-fd));
	if (fd < 0) {
		cw_pin_detach(pin);
		return 0;
	}
	if (id == pin->cgroup_id && !is_set_up && !*pin->trouble.message)
		return 0;
	if (id == pin->cgroup_id)
		made_ns = 0;
	else
		cw_pin_detach(pin);

	if (is_set_up)
		pin->set_up_by_ns = 0;
	if (made_ns)
		pin->set_up_by_ns = now + SET_UP_NS;
	if (pin->set_up_by_ns)
		(void)event_add(pin->pins->set_up_timer,
				CW_TIMEVAL(SET_UP_NS + CW_MILLISECOND * 10));
	return start(pin, fd, made_ns, error);
}

void cw_pin_follow(struct cw_pin *pin, uint64_t made_ns)
{
	struct cw_error error;

	if (cw_pin_attach(pin, made_ns, &error) < 0)
		cw_pin_set_problem(pin, &pin->trouble, &error);
	else if (pin->cgroup_id)
		cw_pin_set_problem(pin, &pin->trouble, NULL);
}

/* Returns whether it is a container's. */
static bool note_made(struct cw_pins *pins, const char *path, uint64_t made_ns)
{
	const char *unit = cw_unit_of_cgroup(path);

	cw_pins_foreach(pin, pins) {
		const struct cw_pin_workload *workload = &pin->spec.workload;
		const char *name = cw_pin_workload_name(workload);

		if ((workload->kind == CW_PIN_UNIT && unit && strcmp(name, unit) == 0) ||
		    (workload->kind == CW_PIN_CGROUP && strcmp(name, path + 1) == 0))
			cw_pin_move(pin, path);
		if (strcmp(pin->cgroup, path) == 0)
			cw_pin_follow(pin, made_ns);
	}
	return cw_containers_note_made(&pins->docker, path, made_ns) ||
	       cw_containers_note_made(&pins->podman, path, made_ns);
}

static void note_removed(struct cw_pins *pins, const char *path, uint64_t removed_ns)
{
	/* One that is there again is younger than this. */
	cw_pins_foreach(pin, pins)
		if (strcmp(pin->cgroup, path) == 0)
			cw_pin_follow(pin, removed_ns);
	if (!cw_containers_note_removed(&pins->docker, path))
		(void)cw_containers_note_removed(&pins->podman, path);
}

static bool can_be_pinned(const struct cw_pins *pins, const char *path)
{
	return !cw_trees_contain(pins->config.trees, path) && !is_rootless(path);
}

void cw_pins_take_event(const struct cw_cgroup_event *event, void *pins)
{
	if (event->type == CW_CGROUP_MADE && can_be_pinned(pins, event->path))
		(void)note_made(pins, event->path, event->time_ns);
	else if (event->type == CW_CGROUP_REMOVED)
		note_removed(pins, event->path, event->time_ns);
}

static bool visit(const char *path, void *pins)
{
	return can_be_pinned(pins, path) && !note_made(pins, path, 0);
}

void cw_pins_scan(void *context)
{
	const struct cw_cgroup_visitor visitor = { .should_enter = visit, .context = context };
	struct cw_pins *pins = context;
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(pins->config.hierarchy, CW_CONTROLLER_CPUSET, "/");

	cw_containers_forget_removed(&pins->docker);
	cw_containers_forget_removed(&pins->podman);
	if (fd >= 0)
		(void)cw_cgroup_walk(fd, "/", &visitor);
}
