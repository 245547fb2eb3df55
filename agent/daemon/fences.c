#include "daemon/fences.h"

#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "cgroup/cgroup.h"
#include "cgroup/undo.h"
#include "daemon/systemd_sync.h"

static bool can_be_fenced(const struct cw_tree *tree, bool watches_pods)
{
	if (!tree->is_kubelets)
		return true;
	/* Slices that some other systemd manages would only have our write undone. */
	return watches_pods && (tree->is_systemds || tree->driver == CW_DRIVER_CGROUPFS);
}

void cw_fences_init(struct cw_fences *fences, const struct cw_hierarchy *hierarchy,
		    const struct cw_trees *trees, struct cw_systemd_sync *systemd)
{
	fences->hierarchy = hierarchy;
	fences->systemd = systemd;
	cw_trees_foreach(tree, trees) {
		if (!cw_hierarchy_is_v2(hierarchy) || !can_be_fenced(tree, systemd))
			continue;
		for (enum cw_qos qos = CW_QOS_BEST_EFFORT; qos <= CW_QOS_BURSTABLE; qos++) {
			struct cw_fence *fence = &fences->each[fences->count];

			fence->is_unit = tree->is_systemds;
			if (cw_driver_class_path(tree->driver, tree->top, qos, fence->path) == 0)
				fences->count++;
		}
	}
}

/* A slice has no cpuset file until it has one to hold, so the note goes on its directory. */
static int tell_systemd(struct cw_fences *fences, struct cw_fence *fence, int dir_fd,
			const struct cw_cpuset *found, const struct cw_cpuset *cpus)
{
	int r;

	(void)cw_undo_remember_as(dir_fd, CW_CPULIST(found));
	r = cw_systemd_sync_set_cpus(fences->systemd, fence->path, cpus);
	fence->told = r == 0 ? *cpus : (struct cw_cpuset){ 0 };
	return r;
}

static int write_file(struct cw_fences *fences, int dir_fd, const struct cw_cpuset *cpus)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, "cpuset.cpus", O_RDWR | O_CLOEXEC);
	int r;

	if (fd < 0)
		return cw_errno();
	(void)cw_undo_remember(fd, false);
	r = cw_cgroup_write_cpus(fd, cpus);
	fences->writes++;
	fences->errors += r < 0;
	return r;
}

static int move(struct cw_fences *fences, struct cw_fence *fence, const struct cw_cpuset *cpus)
{
	CW_AUTO_CLOSE int fd =
		cw_hierarchy_open(fences->hierarchy, CW_CONTROLLER_CPUSET, fence->path);
	struct cw_cpuset found = { 0 };

	if (fd < 0)
		return fd;
	(void)cw_cgroup_read_cpus_at(fd, "cpuset.cpus", &found);
	/* For a unit it is systemd's copy that counts, as that is written back at each reload. */
	if (cw_cpuset_equal(fence->is_unit ? &fence->told : &found, cpus))
		return 0;
	return fence->is_unit ? tell_systemd(fences, fence, fd, &found, cpus)
			      : write_file(fences, fd, cpus);
}

void cw_fences_move(struct cw_fences *fences, const struct cw_pools *pools,
		    struct cw_cpuset owned_within)
{
	struct cw_cpuset cpus = cw_cpuset_or(&pools->shared, &pools->reserved);
	uint64_t began = cw_now();

	cpus = cw_cpuset_or(&cpus, &owned_within);
	fences->is_behind = false;
	for (struct cw_fence *fence = fences->each; fence < fences->each + fences->count; fence++) {
		bool must_wait = fence->is_unit && cw_now() - began > CW_SYSTEMD_SLOW_NS;
		int r = must_wait ? -EAGAIN : move(fences, fence, &cpus);

		if (r == 0 || cw_cgroup_is_gone(r))
			continue;
		cw_log_debug("cannot set cpuset.cpus of cgroup %s: %s", fence->path, strerror(-r));
		fences->is_behind = true;
	}
}
