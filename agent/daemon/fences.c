#include "daemon/fences.h"

#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "cgroup/cgroup.h"
#include "cgroup/undo.h"

static bool can_be_fenced(const struct cw_tree *tree, bool watches_pods)
{
	if (!tree->is_kubelets)
		return true;
	/* If a systemd that we cannot reach manages the slices, it would undo our write. */
	return watches_pods && (tree->is_systemds || tree->driver == CW_DRIVER_CGROUPFS);
}

void cw_fences_init(struct cw_fences *fences, const struct cw_hierarchy *hierarchy,
		    const struct cw_trees *trees, struct cw_bus *bus)
{
	fences->hierarchy = hierarchy;
	fences->bus = bus;
	cw_trees_foreach(tree, trees) {
		if (!cw_hierarchy_is_v2(hierarchy) || !can_be_fenced(tree, bus))
			continue;
		for (enum cw_qos qos = CW_QOS_BEST_EFFORT; qos <= CW_QOS_BURSTABLE; qos++) {
			struct cw_fence *fence = &fences->each[fences->count];

			fence->fences = fences;
			fence->is_unit = tree->is_systemds;
			if (cw_driver_class_path(tree->driver, tree->top, qos, fence->path) == 0)
				fences->count++;
		}
	}
}

void cw_fences_clear(struct cw_fences *fences)
{
	for (size_t i = 0; i < fences->count; i++)
		cw_unit_change_cancel(&fences->each[i].change);
}

static void note_result(struct cw_fence *fence, int result)
{
	if (result == 0 || cw_cgroup_is_gone(result))
		return;
	cw_log_debug("cannot set cpuset.cpus of cgroup %s: %s", fence->path, strerror(-result));
	fence->fences->is_behind = true;
}

static int move(struct cw_fence *fence);

static void on_answer(void *context, int result)
{
	struct cw_fence *fence = context;

	if (result < 0)
		fence->told = (struct cw_cpuset){ 0 };
	/* The pools may have changed meanwhile. */
	note_result(fence, result < 0 || fence->fences->is_paused ? result : move(fence));
}

/*
 * A slice may have no cpuset.cpus until systemd sets one, so the undo note goes on its directory.
 */
static void tell_systemd(struct cw_fence *fence, int dir_fd, const struct cw_cpuset *found)
{
	const struct cw_fences *fences = fence->fences;

	if (cw_bus_call_is_pending(&fence->change.call))
		return;
	(void)cw_undo_remember_as(dir_fd, CW_CPULIST(found));
	fence->told = fences->wanted;
	cw_unit_set(&fence->change, fences->bus, fences->hierarchy, fence->path,
		    &(struct cw_unit_values){ .cpus = &fence->told }, on_answer, fence);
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

static int move(struct cw_fence *fence)
{
	struct cw_fences *fences = fence->fences;
	CW_AUTO_CLOSE int fd =
		cw_hierarchy_open(fences->hierarchy, CW_CONTROLLER_CPUSET, fence->path);
	struct cw_cpuset found = { 0 };

	if (fd < 0)
		return fd;
	(void)cw_cgroup_read_cpus_at(fd, "cpuset.cpus", &found);
	/* For a unit, compare with systemd's copy, which systemd writes back at each reload. */
	if (cw_cpuset_equal(fence->is_unit ? &fence->told : &found, &fences->wanted))
		return 0;
	if (!fence->is_unit)
		return write_file(fences, fd, &fences->wanted);
	tell_systemd(fence, fd, &found);
	return 0;
}

void cw_fences_move(struct cw_fences *fences, const struct cw_pools *pools,
		    struct cw_cpuset owned_within)
{
	struct cw_cpuset cpus = cw_cpuset_or(&pools->shared, &pools->reserved);

	fences->wanted = cw_cpuset_or(&cpus, &owned_within);
	fences->is_behind = false;
	for (struct cw_fence *fence = fences->each; fence < fences->each + fences->count; fence++)
		note_result(fence, move(fence));
}

bool cw_fences_are_moving(const struct cw_fences *fences)
{
	for (size_t i = 0; i < fences->count; i++)
		if (cw_bus_call_is_pending(&fences->each[i].change.call))
			return true;
	return false;
}
