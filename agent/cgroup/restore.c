#include "cgroup/restore.h"

#include <fcntl.h>
#include <string.h>

#include "cgroup/attribute.h"
#include "cgroup/cgroup.h"
#include "cgroup/nesting.h"
#include "cgroup/undo.h"
#include "model/target.h"

/* Only the first failure is told. A cgroup that has gone is none. */
static void fail(struct cw_restoration *restoration, int code, const char *action, const char *path)
{
	if (!cw_cgroup_is_gone(code) && restoration->failures++ == 0)
		cw_error_format(&restoration->first_failure, "cannot %s cgroup %s: %s", action,
				path, strerror(-code));
}

static int write_cpus(const struct cw_hierarchy *hierarchy, int dir_fd, int fd,
		      struct cw_cpuset cpus)
{
	int r = 0;

	if (!cw_hierarchy_is_v2(hierarchy)) {
		/* There an empty cpuset can have no tasks, so it gets its parent's CPUs. */
		if (cw_cpuset_is_empty(&cpus))
			r = cw_cgroup_read_cpus_at(dir_fd, "../cpuset.cpus", &cpus);
		return r < 0 ? r : cw_nesting_resize(dir_fd, fd, &cpus);
	}
	if (!cw_cpuset_is_empty(&cpus))
		return cw_nesting_write(dir_fd, fd, &cpus);
	r = cw_cgroup_read_all_cpus(hierarchy, &cpus);
	return r < 0 ? r : cw_cgroup_clear_cpus(fd, &cpus);
}

static bool must_tell_systemd(const struct cw_restoration *restoration, const char *path)
{
	return restoration->systemd && cw_systemd_is_unit(path);
}

/* A list of all CPUs is what an earlier uninstall left in a file that it could not empty. */
static int tell_systemd(struct cw_restoration *restoration, const char *path, struct cw_cpuset cpus)
{
	struct cw_cpuset all;

	if (cw_cgroup_read_all_cpus(restoration->hierarchy, &all) == 0 &&
	    cw_cpuset_equal(&cpus, &all))
		cpus = (struct cw_cpuset){ 0 };
	return cw_systemd_set(restoration->systemd, path, &cpus, NULL);
}

static void restore_cpus(struct cw_restoration *restoration, int dir_fd, const char *path)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, "cpuset.cpus", O_RDWR | O_CLOEXEC);
	struct cw_cpulist note;
	struct cw_cpuset cpus;
	int r;

	/* A fence is noted on its directory, since it may be older than the file. */
	if (cw_undo_recall(dir_fd, &note) < 0 && cw_undo_recall(fd, &note) < 0)
		return;
	r = cw_cpuset_parse(note.text, &cpus);
	if (r < 0) {
		fail(restoration, r, "parse the undo note of", path);
		return;
	}
	if (must_tell_systemd(restoration, path)) {
		r = tell_systemd(restoration, path, cpus);
		if (r < 0 && r != -ENOENT) {
			fail(restoration, r, "put back systemd's AllowedCPUs= for", path);
			return;
		}
	}
	if (fd >= 0)
		r = write_cpus(restoration->hierarchy, dir_fd, fd, cpus);
	if (r < 0) {
		fail(restoration, r, "put back cpuset.cpus of", path);
		return;
	}
	cw_undo_forget(dir_fd);
	cw_undo_forget(fd);
	restoration->cpusets++;
}

static void restore_quota(struct cw_restoration *restoration, int dir_fd, const char *path)
{
	CW_AUTO_CLOSE int fd =
		openat(dir_fd, cw_cgroup_quota_file(restoration->hierarchy), O_RDWR | O_CLOEXEC);
	struct cw_quota quota;
	int64_t found;
	int r;

	if (cw_undo_recall_quota(fd, &quota) < 0)
		return;
	/* Its manager has set another since. */
	if (cw_cgroup_read_quota(fd, &found) == 0 && found != CW_QUOTA_UNLIMITED)
		quota.microseconds = found;
	if (must_tell_systemd(restoration, path)) {
		r = cw_systemd_set(restoration->systemd, path, NULL, &quota);
		if (r < 0 && r != -ENOENT) {
			fail(restoration, r, "put back systemd's CPUQuota= for", path);
			return;
		}
	}
	r = cw_cgroup_write_quota(restoration->hierarchy, fd, quota.microseconds);
	if (r < 0) {
		fail(restoration, r, "put back the CPU quota of", path);
		return;
	}
	cw_undo_forget(fd);
	restoration->quotas++;
}

static int forget_the_rest(int dir_fd, CW_UNUSED const char *path, CW_UNUSED void *restoration)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, "cpuset.cpus", O_RDONLY | O_CLOEXEC);

	cw_attribute_remove(fd, CW_ATTRIBUTE_CHOICE);
	cw_attribute_remove(dir_fd, CW_ATTRIBUTE_REQUEST);
	return 0;
}

/* A subgroup comes after its container, since on v1 that must first have the CPUs to give it. */
static int visit_cpuset(int dir_fd, const char *path, void *restoration)
{
	CW_AUTO_CLOSE int subgroup_fd = -1;
	char subgroup[CW_CGROUP_PATH_SIZE];

	if (strcmp(basename(path), CW_SUBGROUP) == 0)
		return 0;
	restore_cpus(restoration, dir_fd, path);
	subgroup_fd = openat(dir_fd, CW_SUBGROUP, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (subgroup_fd >= 0 && cw_cgroup_path_join(subgroup, path, CW_SUBGROUP) == 0)
		restore_cpus(restoration, subgroup_fd, subgroup);
	return 0;
}

static int visit_cpu(int dir_fd, const char *path, void *restoration)
{
	restore_quota(restoration, dir_fd, path);
	return 0;
}

static void restore_all(struct cw_restoration *restoration, enum cw_controller controller,
			const char *top, int (*visit)(int, const char *, void *))
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(restoration->hierarchy, controller, top);
	/* Bottom-up: on v1 a parent's limits cannot be tighter than its children's. */
	const struct cw_cgroup_visitor visitor = { .leave = visit, .context = restoration };
	int r = fd < 0 ? fd : cw_cgroup_walk(fd, top, &visitor);

	if (r < 0)
		fail(restoration, r, "list what is in", top);
	else
		(void)visit(fd, top, restoration);
}

void cw_restore_tree(struct cw_restoration *restoration, const char *top)
{
	restore_all(restoration, CW_CONTROLLER_CPUSET, top, visit_cpuset);
	restore_all(restoration, CW_CONTROLLER_CPU, top, visit_cpu);
	if (!restoration->failures)
		restore_all(restoration, CW_CONTROLLER_CPUSET, top, forget_the_rest);
}
