#include "cgroup/restore.h"

#include <fcntl.h>
#include <string.h>

#include "cgroup/cgroup.h"
#include "cgroup/undo.h"

#define DEFAULT_PERIOD_US 100000

static void count(struct cw_restoration *restoration, unsigned int *restored, int result,
		  const char *what, const char *path)
{
	if (result == 0)
		++*restored;
	else if (!cw_cgroup_is_gone(result) && restoration->failures++ == 0)
		cw_error_format(&restoration->first_failure, "cannot put back the %s of %s: %s",
				what, path, strerror(-result));
}

static int set_cpus(int dir_fd, int fd, const struct cw_cpuset *cpus)
{
	int r = cw_cgroup_write_cpus(fd, cpus);

	if (r != -EBUSY)
		return r;
	r = cw_cgroup_narrow_descendants(dir_fd, cpus);
	return r < 0 ? r : cw_cgroup_write_cpus(fd, cpus);
}

/* A cpuset that has tasks cannot be emptied, so it gets every CPU that emptiness would allow. */
static int unset_cpus(const struct cw_hierarchy *hierarchy, int dir_fd, int fd)
{
	CW_AUTO_CLOSE int root_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");
	bool v2 = cw_hierarchy_is_v2(hierarchy);
	struct cw_cpuset all;
	int r;

	if (v2 && pwrite(fd, "\n", 1, 0) > 0)
		return 0;
	r = v2 ? cw_cgroup_read_cpus_at(root_fd, "cpuset.cpus.effective", &all)
	       : cw_cgroup_read_cpus_at(dir_fd, "../cpuset.cpus", &all);
	return r < 0 ? r : cw_cgroup_write_cpus(fd, &all);
}

static int restore_cpus(int dir_fd, const char *path, void *context)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, "cpuset.cpus", O_RDWR | O_CLOEXEC);
	struct cw_restoration *restoration = context;
	struct cw_cpulist note;
	struct cw_cpuset cpus;
	int r;

	/* A fence is noted on its directory, since it may be older than the file. */
	if (cw_undo_recall(dir_fd, &note) < 0 && cw_undo_recall(fd, &note) < 0)
		return 0;
	r = cw_cpuset_parse(note.text, &cpus);
	if (r == 0 && restoration->systemd && cw_systemd_is_unit(path))
		r = cw_systemd_set_cpus(restoration->systemd, path, &cpus);
	if ((r == 0 || r == -ENOENT) && fd >= 0)
		r = cw_cpuset_is_empty(&cpus) ? unset_cpus(restoration->hierarchy, dir_fd, fd)
					      : set_cpus(dir_fd, fd, &cpus);
	if (r == 0) {
		cw_undo_forget(dir_fd);
		cw_undo_forget(fd);
	}
	count(restoration, &restoration->cpusets, r, "cpuset", path);
	return 0;
}

static int restore_quota(int dir_fd, const char *path, void *context)
{
	struct cw_restoration *restoration = context;
	CW_AUTO_CLOSE int fd =
		openat(dir_fd, cw_cgroup_quota_file(restoration->hierarchy), O_RDWR | O_CLOEXEC);
	struct cw_cpulist note;
	int64_t quota, period;
	char *rest;
	int r = 0;

	if (cw_undo_recall(fd, &note) < 0)
		return 0;
	quota = strtoll(note.text, &rest, 10);
	period = strtoll(rest, NULL, 10) ?: DEFAULT_PERIOD_US;
	if (restoration->systemd && cw_systemd_is_unit(path))
		r = cw_systemd_set_quota(restoration->systemd, path, quota * 1000000 / period);
	if (r == 0 || r == -ENOENT)
		r = cw_undo_restore(fd);
	count(restoration, &restoration->quotas, r < 0 ? r : 0, "quota", path);
	return 0;
}

static void restore_all(struct cw_restoration *restoration, enum cw_controller controller,
			const char *top, int (*restore)(int, const char *, void *))
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(restoration->hierarchy, controller, top);
	/* Bottom-up: on v1 a parent's limits cannot be tighter than its children's. */
	const struct cw_cgroup_visitor visitor = { .leave = restore, .context = restoration };
	int r = fd < 0 ? fd : cw_cgroup_walk(fd, top, &visitor);

	if (r == 0)
		(void)restore(fd, top, restoration);
	else
		count(restoration, &(unsigned int){ 0 }, r, "contents", top);
}

void cw_restore_tree(struct cw_restoration *restoration, const char *top)
{
	restore_all(restoration, CW_CONTROLLER_CPUSET, top, restore_cpus);
	restore_all(restoration, CW_CONTROLLER_CPU, top, restore_quota);
}
