#include "source/pin/restore.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "cgroup/attribute.h"
#include "cgroup/cgroup.h"
#include "cgroup/restore.h"
#include "source/pin/affinity.h"

#define MARK_SIZE (CW_CGROUP_PATH_SIZE + CW_NAME_SIZE)

static int open_cgroup(const struct cw_pins *pins, const char *cgroup)
{
	return *cgroup ? cw_hierarchy_open(pins->config.hierarchy, CW_CONTROLLER_CPUSET, cgroup)
		       : -ENOENT;
}

/* Marks the ancestors in which the enforcer will enable cpuset. Returns whether there are any. */
static bool note_controllers(const struct cw_pin *pin)
{
	const struct cw_hierarchy *hierarchy = pin->pins->config.hierarchy;
	char path[CW_CGROUP_PATH_SIZE];
	bool is_missing = false;

	(void)cw_text_copy(path, sizeof(path), pin->terms.cgroup);
	while (cw_hierarchy_is_v2(hierarchy) && cw_cgroup_path_ascend(path)) {
		CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);

		if (fd < 0 || cw_cgroup_passes_cpuset(fd))
			break;
		(void)cw_attribute_write(fd, CW_ATTRIBUTE_ENABLED, "cpuset");
		is_missing = true;
	}
	return is_missing;
}

void cw_pin_prepare_cgroup(struct cw_pin *pin, struct cw_affinities *affinities)
{
	const struct cw_pins_config *config = &pin->pins->config;
	uint64_t id = 0;
	CW_AUTO_CLOSE int fd = *pin->terms.cgroup
				       ? cw_cgroup_open(config->hierarchy, pin->terms.cgroup, &id)
				       : -ENOENT;
	char mark[MARK_SIZE];

	if (fd < 0)
		return;
	cw_pin_note_affinity(
		pin, fd,
		id != pin->placed_id &&
			!cw_pins_read_mark(pin->pins, fd, &(struct cw_pin_workload){ 0 }));
	snprintf(mark, sizeof(mark), "%s\n%s", config->trees->run_base,
		 pin->terms.spec.workload.text);
	(void)cw_attribute_write(fd, CW_ATTRIBUTE_PIN, mark);
	if (!note_controllers(pin))
		return;
	affinities->except = pin->terms.cgroup;
	cw_affinities_save(affinities, config->hierarchy, config->trees);
}

bool cw_pins_read_mark(const struct cw_pins *pins, int dir_fd, struct cw_pin_workload *workload)
{
	char mark[MARK_SIZE];
	const char *rest;

	if (cw_attribute_read(dir_fd, CW_ATTRIBUTE_PIN, mark, sizeof(mark)) < 0)
		return false;
	rest = cw_text_after(mark, pins->config.trees->run_base);
	return rest && *rest == '\n' &&
	       cw_pin_workload_parse(rest + 1, workload, &(struct cw_error){ "" }) == 0;
}

struct cw_cpuset cw_pins_marked_cpus(const struct cw_pins *pins, const char *cgroup)
{
	CW_AUTO_CLOSE int fd = open_cgroup(pins, cgroup);
	struct cw_pin_workload workload;
	struct cw_cpuset cpus = { 0 };

	if (cw_pins_read_mark(pins, fd, &workload))
		(void)cw_cgroup_read_cpus_at(fd, "cpuset.cpus", &cpus);
	return cpus;
}

bool cw_pin_recall_cpus(const struct cw_pin *pin, struct cw_cpuset *cpus)
{
	CW_AUTO_CLOSE int dir_fd = open_cgroup(pin->pins, pin->terms.cgroup);
	CW_AUTO_CLOSE int fd = openat(dir_fd, "cpuset.cpus", O_RDONLY | O_CLOEXEC);
	struct cw_cpulist note;
	struct cw_cpuset all;

	if (cw_undo_recall(fd, &note) < 0 || cw_cpuset_parse(note.text, cpus) < 0)
		return false;
	/* A list of all CPUs is what we leave in a file that cannot be emptied. */
	if (cw_cgroup_read_all_cpus(pin->pins->config.hierarchy, &all) == 0 &&
	    cw_cpuset_equal(cpus, &all))
		*cpus = (struct cw_cpuset){ 0 };
	return true;
}

static bool is_marked(const struct cw_pin *pin)
{
	CW_AUTO_CLOSE int fd = open_cgroup(pin->pins, pin->terms.cgroup);

	return cw_pins_read_mark(pin->pins, fd, &(struct cw_pin_workload){ 0 });
}

/* When several pins leave together, the last one to be restored disables the controller. */
static bool has_other_pin(const struct cw_pin *pin, const char *ancestor)
{
	cw_pins_foreach(other, pin->pins)
		if (other != pin && *other->terms.cgroup &&
		    cw_cgroup_path_is_within(other->terms.cgroup, ancestor) &&
		    (cw_pin_is_in_force(other) || is_marked(other)))
			return true;
	return false;
}

/* The controller stays enabled wherever someone else has begun to use it. */
static void take_controller_back(const struct cw_pin *pin)
{
	CW_AUTO(cw_affinities_restore) struct cw_affinities affinities = { 0 };
	const struct cw_pins_config *config = &pin->pins->config;
	char path[CW_CGROUP_PATH_SIZE], note[16];

	(void)cw_text_copy(path, sizeof(path), pin->terms.cgroup);
	while (cw_cgroup_path_ascend(path) && !has_other_pin(pin, path)) {
		CW_AUTO_CLOSE int fd =
			cw_hierarchy_open(config->hierarchy, CW_CONTROLLER_CPUSET, path);

		if (fd < 0 || cw_attribute_read(fd, CW_ATTRIBUTE_ENABLED, note, sizeof(note)) < 0)
			continue;
		cw_affinities_save(&affinities, config->hierarchy, config->trees);
		if (!cw_cgroup_cpuset_is_used_below(config->hierarchy, path))
			(void)cw_file_write(fd, "cgroup.subtree_control", "-cpuset");
		cw_attribute_remove(fd, CW_ATTRIBUTE_ENABLED);
	}
}

/* The manager has already written `cpus`, unless the set is empty and the kernel refused that. */
static int write_cpus(const struct cw_pin *pin, int dir_fd, const struct cw_cpuset *cpus,
		      const struct cw_cpuset *all, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, "cpuset.cpus", O_RDWR | O_CLOEXEC);
	int r;

	if (fd < 0)
		return 0;
	r = cw_cpuset_is_empty(cpus) ? cw_cgroup_clear_cpus(fd, all)
				     : cw_cgroup_write_cpus(fd, cpus);
	if (r < 0 && !cw_cgroup_is_gone(r))
		return cw_fail(error, r, "cannot put back cpuset.cpus of cgroup %.500s: %s",
			       pin->terms.cgroup, strerror(-r));
	return 0;
}

int cw_pin_restore_cgroup(const struct cw_pin *pin, const struct cw_cpuset *cpus,
			  struct cw_error *error)
{
	struct cw_restoration restoration = { .hierarchy = pin->pins->config.hierarchy };
	CW_AUTO_CLOSE int fd = open_cgroup(pin->pins, pin->terms.cgroup);
	struct cw_cpuset all;
	int r;

	if (!*pin->terms.cgroup)
		return 0;
	r = cw_cgroup_read_all_cpus(restoration.hierarchy, &all);
	if (r < 0)
		return cw_fail(error, r, "cannot read the CPUs of cgroup /: %s", strerror(-r));
	if (cpus) {
		cw_restore_property(&restoration, CW_PROPERTY_THREADS, pin->terms.cgroup);
		cw_restore_property(&restoration, CW_PROPERTY_MEMS, pin->terms.cgroup);
		r = write_cpus(pin, fd, cpus, &all, error);
	} else {
		cw_restore_tree(&restoration, pin->terms.cgroup);
	}
	if (restoration.failures)
		r = cw_fail(error, -EIO, "%s", restoration.first_failure.message);
	if (r < 0)
		return r;
	take_controller_back(pin);
	cw_pin_restore_affinity(pin, fd);
	/* Or else the end of a reload would put its threads back where the pin had placed them. */
	cw_affinities_save_again(&pin->pins->reloader.affinities, pin->terms.cgroup);
	cw_attribute_remove(fd, CW_ATTRIBUTE_PLACED);
	cw_attribute_remove(fd, CW_ATTRIBUTE_PIN);
	return 0;
}
