#include "source/pin/rules.h"

#include <string.h>

#include "cgroup/cgroup.h"

bool cw_pins_may_contain(const struct cw_pins *pins, const char *path)
{
	return !cw_trees_contain(pins->config.trees, path) && !cw_cgroup_is_rootless(path);
}

static bool holds_agent(const struct cw_hierarchy *hierarchy, const char *path)
{
	char own[CW_CGROUP_PATH_SIZE];

	return cw_hierarchy_locate(hierarchy, getpid(), getpid(), own) == 0 &&
	       cw_cgroup_path_is_within(own, path);
}

/* Another pin in that state whose cgroup is in `path` or above it, or NULL. */
static const struct cw_pin *find_overlap(const struct cw_pin *pin, const char *path,
					 enum cw_pin_state state)
{
	cw_pins_foreach(other, pin->pins) {
		const char *its = other->terms.cgroup;

		if (other != pin && other->terms.state == state && *its &&
		    (cw_cgroup_path_is_within(path, its) || cw_cgroup_path_is_within(its, path)))
			return other;
	}
	return NULL;
}

int cw_pin_check_cgroup(const struct cw_pin *pin, const char *path, struct cw_error *error)
{
	const struct cw_pins_config *config = &pin->pins->config;
	const struct cw_pin *other = find_overlap(pin, path, CW_PIN_IN_FORCE);

	if (cw_trees_contain(config->trees, path) || cw_trees_lie_below(config->trees, path))
		return cw_fail(error, -EPERM,
			       "cgroup %.500s is in or above the pods of kubelet or of 'cpuwarden "
			       "run', which are placed by their requests",
			       path);
	if (cw_cgroup_is_rootless(path))
		return cw_fail(
			error, -EPERM,
			"cgroup %.500s is rootless: it belongs to a user's own systemd, which "
			"would undo its cpuset; run the workload as a system service",
			path);
	if (strcmp(path, "/init.scope") == 0 || holds_agent(config->hierarchy, path))
		return cw_fail(error, -EPERM,
			       "cgroup %.500s holds systemd or this agent, which belong on the "
			       "reserved CPUs",
			       path);
	if (other && strcmp(other->terms.cgroup, path) == 0)
		return cw_fail(error, -EBUSY,
			       "cgroup %.300s is pinned already, as %s; unpin that first", path,
			       other->terms.spec.workload.text);
	if (other)
		return cw_fail(error, -EBUSY,
			       "cgroup %.300s overlaps that of %s, and pins cannot nest", path,
			       other->terms.spec.workload.text);
	return 0;
}

bool cw_pin_must_wait(const struct cw_pin *pin)
{
	return find_overlap(pin, pin->terms.cgroup, CW_PIN_LEAVING);
}

/* The CPUs that a cgroup may lack only because of us, and will then be given back. */
static struct cw_cpuset taken_by_us(const struct cw_pins *pins, const char *path,
				    const struct cw_cpuset *needed)
{
	bool is_spared = false;

	cw_pins_foreach(pin, pins) {
		if (pin->terms.state == CW_PIN_LEAVING && *pin->terms.cgroup &&
		    cw_cgroup_path_is_within(path, pin->terms.cgroup))
			return *needed;
		is_spared |= pin->is_spared && cw_cgroup_path_is_within(pin->terms.cgroup, path);
	}
	return is_spared ? (struct cw_cpuset){ 0 }
			 : pins->config.shielded_cpus(pins->config.context);
}

/* Reads cpuset.cpus, because a partition's CPUs are missing from its ancestors' effective sets. */
int cw_pin_check_ancestors(const struct cw_pin *pin, struct cw_error *error)
{
	struct cw_cpuset needed = cw_owner_cpus_allowed(&pin->terms.outcome.cpus);
	char path[CW_CGROUP_PATH_SIZE];
	int r = 0;

	/* The loop goes on after a failure, so that the message names the topmost cgroup. */
	(void)cw_text_copy(path, sizeof(path), pin->terms.cgroup);
	while (*path && cw_cgroup_path_ascend(path)) {
		CW_AUTO_CLOSE int fd =
			cw_hierarchy_open(pin->pins->config.hierarchy, CW_CONTROLLER_CPUSET, path);
		struct cw_cpuset allowed, lacking, excused;

		if (cw_cgroup_read_cpus_at(fd, "cpuset.cpus", &allowed) < 0 ||
		    cw_cpuset_is_empty(&allowed) || cw_cpuset_is_subset(&needed, &allowed))
			continue;
		lacking = cw_cpuset_minus(&needed, &allowed);
		excused = taken_by_us(pin->pins, path, &needed);
		if (!cw_cpuset_is_subset(&lacking, &excused))
			r = cw_fail(
				error, -ERANGE,
				"cgroup %.300s above it allows only CPUs '%.100s', and not all of "
				"%.100s; widen that, move the workload out of it, or name CPUs "
				"that it allows",
				path, CW_CPULIST(&allowed), CW_CPULIST(&needed));
	}
	return r;
}
