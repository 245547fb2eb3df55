#include "cgroup/restore.h"

#include <fcntl.h>
#include <string.h>

#include "cgroup/attribute.h"
#include "cgroup/cgroup.h"
#include "model/target.h"

struct pass {
	struct cw_restoration *restoration;
	enum cw_property_id id;
};

/* Only the first failure's message is kept. A cgroup that has vanished is not a failure. */
static void fail(struct cw_restoration *restoration, int code, const struct cw_error *error)
{
	if (!cw_cgroup_is_gone(code) && restoration->failures++ == 0)
		restoration->first_failure = *error;
}

static unsigned int *count_of(struct cw_restoration *restoration, enum cw_property_id id)
{
	unsigned int *const counts[] = {
		[CW_PROPERTY_THREADS] = &restoration->thread_rules,
		[CW_PROPERTY_PARTITION] = &restoration->shield_settings,
		[CW_PROPERTY_CPUSET] = &restoration->cpusets,
		[CW_PROPERTY_MEMS] = &restoration->cpusets,
		[CW_PROPERTY_QUOTA] = &restoration->quotas,
	};

	_Static_assert(CW_ARRAY_SIZE(counts) == CW_PROPERTY_COUNT, "each property is counted");
	return counts[id];
}

static int tell_systemd(const struct pass *pass, const char *path, struct cw_undo_value value,
			struct cw_error *error)
{
	const struct cw_restoration *restoration = pass->restoration;
	const char *name = cw_properties[pass->id].systemd_name;
	const struct cw_cpuset none = { 0 };
	struct cw_cpuset all;
	int r;

	if (!name || !restoration->systemd || !cw_systemd_is_unit(path))
		return 0;
	/*
	 * A list of all CPUs is what an earlier uninstall left in a file that it could not empty.
	 */
	if (value.has_cpus && cw_cgroup_read_all_cpus(restoration->hierarchy, &all) == 0 &&
	    cw_cpuset_equal(&value.cpus, &all))
		value.cpus = none;
	r = cw_systemd_set(restoration->systemd, path,
			   &(struct cw_unit_values){ value.has_cpus ? &value.cpus : NULL,
						     value.has_mems ? &none : NULL,
						     value.has_quota ? &value.quota : NULL });
	if (r < 0 && r != -ENOENT)
		return cw_fail(error, r, "cannot put back systemd's %s for cgroup %s: %s", name,
			       path, strerror(-r));
	return 0;
}

/* Returns how many settings were put back, or -errno. */
static int undo(const struct pass *pass, const struct cw_undo_site *site, struct cw_error *error)
{
	const struct cw_property *property = &cw_properties[pass->id];
	struct cw_undo_value value = { 0 };
	int r = property->recall(site, &value, error);

	if (r <= 0)
		return r;
	r = tell_systemd(pass, site->path, value, error);
	return r < 0 ? r : property->put_back(site, &value, error);
}

static void restore_one(const struct pass *pass, int dir_fd, const char *path)
{
	struct cw_restoration *restoration = pass->restoration;
	const char *file =
		cw_property_file_name(restoration->hierarchy, cw_properties[pass->id].file);
	CW_AUTO_CLOSE int fd = openat(dir_fd, file, O_RDWR | O_CLOEXEC);
	const struct cw_undo_site site = { restoration->hierarchy, restoration->agent, path, dir_fd,
					   fd };
	struct cw_error error;
	int r = undo(pass, &site, &error);

	if (r < 0)
		fail(restoration, r, &error);
	else
		*count_of(restoration, pass->id) += (unsigned int)r;
}

static int restore_cgroup(int dir_fd, const char *path, void *context)
{
	const struct pass *pass = context;
	bool subgroup_follows = cw_properties[pass->id].subgroup_follows;
	CW_AUTO_CLOSE int subgroup_fd = -1;
	char subgroup[CW_CGROUP_PATH_SIZE];

	if (subgroup_follows && strcmp(basename(path), CW_SUBGROUP) == 0)
		return 0;
	restore_one(pass, dir_fd, path);
	if (subgroup_follows)
		subgroup_fd = openat(dir_fd, CW_SUBGROUP, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (subgroup_fd >= 0 && cw_cgroup_path_join(subgroup, path, CW_SUBGROUP) == 0)
		restore_one(pass, subgroup_fd, subgroup);
	return 0;
}

static int forget_the_rest(int dir_fd, CW_UNUSED const char *path, CW_UNUSED void *pass)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, "cpuset.cpus", O_RDONLY | O_CLOEXEC);

	cw_attribute_remove(fd, CW_ATTRIBUTE_CHOICE);
	cw_attribute_remove(dir_fd, CW_ATTRIBUTE_PLACED);
	cw_attribute_remove(dir_fd, CW_ATTRIBUTE_REQUEST);
	return 0;
}

static void visit_all(struct pass pass, const char *top, int (*visit)(int, const char *, void *))
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(pass.restoration->hierarchy,
						 cw_properties[pass.id].controller, top);
	/* Bottom-up: on v1 a parent's limits cannot be tighter than its children's. */
	const struct cw_cgroup_visitor visitor = { .leave = visit, .context = &pass };
	int r = fd < 0 ? fd : cw_cgroup_walk(fd, top, &visitor);
	struct cw_error error;

	if (r >= 0) {
		(void)visit(fd, top, &pass);
		return;
	}
	cw_error_format(&error, "cannot list what is in cgroup %s: %s", top, strerror(-r));
	fail(pass.restoration, r, &error);
}

void cw_restore_property(struct cw_restoration *restoration, enum cw_property_id id,
			 const char *top)
{
	visit_all((struct pass){ restoration, id }, top, restore_cgroup);
}

void cw_restore_tree(struct cw_restoration *restoration, const char *top)
{
	for (enum cw_property_id id = 0; id < CW_PROPERTY_COUNT; id++)
		cw_restore_property(restoration, id, top);
	if (!restoration->failures)
		visit_all((struct pass){ restoration, CW_PROPERTY_CPUSET }, top, forget_the_rest);
}
