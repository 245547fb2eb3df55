/* Puts back what was changed for a pin. */
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/index.h"
#include "base/log.h"
#include "cgroup/attribute.h"
#include "cgroup/cgroup.h"
#include "cgroup/restore.h"
#include "source/pin/internal.h"

#define SYSTEMD_TIMEOUT_NS (20 * CW_SECOND)

bool cw_pin_note_controllers(const struct cw_pin *pin)
{
	const struct cw_hierarchy *hierarchy = pin->pins->config.hierarchy;
	char path[CW_CGROUP_PATH_SIZE];
	bool is_missing = false;

	(void)cw_text_copy(path, sizeof(path), pin->cgroup);
	while (cw_hierarchy_is_v2(hierarchy) && cw_cgroup_path_ascend(path)) {
		CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);

		if (fd < 0 || cw_cgroup_passes_cpuset(fd))
			break;
		(void)cw_attribute_write(fd, CW_ATTRIBUTE_ENABLED, "cpuset");
		is_missing = true;
	}
	return is_missing;
}

static bool has_staying_pin(const struct cw_pins *pins, const char *ancestor)
{
	cw_pins_foreach(pin, pins)
		if (!pin->is_leaving && *pin->cgroup &&
		    cw_cgroup_path_is_within(pin->cgroup, ancestor))
			return true;
	return false;
}

/* A list of all CPUs is what we leave in a file that cannot be emptied. */
static int uses_cpuset(int dir_fd, CW_UNUSED const char *path, void *all)
{
	struct cw_cpuset cpus = { 0 }, nodes = { 0 };

	(void)cw_cgroup_read_cpus_at(dir_fd, "cpuset.cpus", &cpus);
	(void)cw_cgroup_read_cpus_at(dir_fd, "cpuset.mems", &nodes);
	return !cw_cpuset_is_empty(&nodes) ||
	       (!cw_cpuset_is_empty(&cpus) && !cw_cpuset_equal(&cpus, all));
}

/* Where anyone else has begun to use the controller, it stays. */
static void take_controller_back(const struct cw_pin *pin, struct cw_cpuset *all)
{
	const struct cw_cgroup_visitor visitor = { .enter = uses_cpuset, .context = all };
	CW_AUTO(cw_affinities_restore) struct cw_affinities affinities = { 0 };
	const struct cw_pins_config *config = &pin->pins->config;
	char path[CW_CGROUP_PATH_SIZE], note[16];

	(void)cw_text_copy(path, sizeof(path), pin->cgroup);
	while (cw_cgroup_path_ascend(path) && !has_staying_pin(pin->pins, path)) {
		CW_AUTO_CLOSE int fd =
			cw_hierarchy_open(config->hierarchy, CW_CONTROLLER_CPUSET, path);

		if (fd < 0 || cw_attribute_read(fd, CW_ATTRIBUTE_ENABLED, note, sizeof(note)) < 0)
			continue;
		cw_affinities_save(&affinities, config->hierarchy, config->trees);
		if (cw_cgroup_walk(fd, path, &visitor) == 0)
			(void)cw_file_write(fd, "cgroup.subtree_control", "-cpuset");
		cw_attribute_remove(fd, CW_ATTRIBUTE_ENABLED);
	}
}

/* systemd has written what the unit itself sets. If that is nothing, the kernel has refused it. */
static int restore_unit(const struct cw_pin *pin, const struct cw_cpuset *all,
			struct cw_error *error)
{
	CW_AUTO_CLOSE int dir_fd =
		cw_hierarchy_open(pin->pins->config.hierarchy, CW_CONTROLLER_CPUSET, pin->cgroup);
	CW_AUTO_CLOSE int fd = dir_fd < 0 ? -1 : openat(dir_fd, "cpuset.cpus", O_RDWR | O_CLOEXEC);
	struct cw_unit unit = { 0 };
	int r;

	if (fd < 0)
		return 0;
	r = cw_pins_describe_unit(pin->pins, &pin->spec.workload, &unit, error);
	if (r < 0 && r != -ENOENT)
		return r;
	r = cw_cpuset_is_empty(&unit.cpus.allowed) ? cw_cgroup_clear_cpus(fd, all)
						   : cw_cgroup_write_cpus(fd, &unit.cpus.allowed);
	if (r < 0 && !cw_cgroup_is_gone(r))
		return cw_fail(error, r, "cannot put back cpuset.cpus of cgroup %.500s: %s",
			       pin->cgroup, strerror(-r));
	return 0;
}

int cw_pin_restore_cgroup(const struct cw_pin *pin, struct cw_error *error)
{
	struct cw_restoration restoration = { .hierarchy = pin->pins->config.hierarchy };
	struct cw_cpuset all;
	int r;

	if (!*pin->cgroup)
		return 0;
	r = cw_cgroup_read_all_cpus(restoration.hierarchy, &all);
	if (r < 0)
		return cw_fail(error, r, "cannot read the CPUs of cgroup /: %s", strerror(-r));
	/* Where the bus cannot be reached, the agent has told systemd nothing either. */
	if (cw_pin_is_scope(pin))
		(void)cw_systemd_connect(restoration.hierarchy, SYSTEMD_TIMEOUT_NS,
					 &restoration.systemd);
	if (pin->spec.workload.kind == CW_PIN_UNIT)
		r = restore_unit(pin, &all, error);
	else
		cw_restore_tree(&restoration, pin->cgroup);
	cw_systemd_close(&restoration.systemd);
	if (restoration.failures)
		r = cw_fail(error, -EIO, "%s", restoration.first_failure.message);
	if (r == 0)
		take_controller_back(pin, &all);
	return r;
}

static int put_back(struct cw_pins *pins, struct cw_error *error)
{
	bool has_unit = false;
	int r;

	cw_pins_foreach(pin, pins)
		has_unit |= pin->is_leaving && pin->spec.workload.kind == CW_PIN_UNIT;
	r = has_unit ? cw_pins_tell_systemd(pins, error) : 0;
	cw_pins_foreach(pin, pins)
		if (r == 0 && pin->is_leaving)
			r = cw_pin_restore_cgroup(pin, error);
	return r;
}

int cw_pins_remove_leaving(struct cw_pins *pins, struct cw_error *error)
{
	bool has_any = false;
	int r;

	cw_pins_foreach(pin, pins) {
		has_any |= pin->is_leaving;
		if (pin->is_leaving)
			cw_pin_detach(pin);
	}
	if (!has_any)
		return 0;
	r = put_back(pins, error);
	cw_tailq_foreach_safe(pin, &pins->list, link) {
		if (!CW_TAKE(pin->is_leaving, false) || r < 0)
			continue;
		if (!cw_cpuset_is_empty(&pin->cpus))
			cw_log_info("%s is no longer pinned", pin->spec.workload.text);
		cw_pin_release(pin);
		cw_pin_free(&pin);
	}
	cw_pins_announce_cgroups(pins);
	cw_pins_check_soon(pins);
	return r;
}

int cw_pins_uninstall(const struct cw_hierarchy *hierarchy, const char *data_dir,
		      struct cw_error *error)
{
	const struct cw_pins_config config = { .hierarchy = hierarchy, .data_dir = data_dir };
	CW_AUTO(cw_pins_free) struct cw_pins *pins = cw_pins_make(&config);
	int r = pins ? cw_pins_load(pins, error) : cw_fail_oom(error), count = 0;

	if (r < 0)
		return r;
	cw_pins_foreach(pin, pins) {
		pin->is_leaving = true;
		/* An earlier attempt may have ended before its reload. */
		pins->must_reload_systemd |= pin->spec.workload.kind == CW_PIN_UNIT;
		count++;
	}
	r = put_back(pins, error);
	if (r == 0)
		r = cw_pins_remove_record(data_dir, error);
	return r < 0 ? r : count;
}
