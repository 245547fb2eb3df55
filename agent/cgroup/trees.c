#include "cgroup/trees.h"

#include <string.h>

#define RUN_BASE "cpuwarden"

int cw_trees_init(struct cw_trees *trees, const char *cgroup_root, enum cw_driver run_driver)
{
	struct cw_tree cgroupfs = { .driver = CW_DRIVER_CGROUPFS, .is_kubelets = true };
	struct cw_tree slices = {
		.driver = CW_DRIVER_SYSTEMD,
		.is_kubelets = true,
		.is_systemds = true,
	};
	/* For a cgroup root that is not itself a slice, as when systemd runs in a container. */
	struct cw_tree nested = { .driver = CW_DRIVER_SYSTEMD, .is_kubelets = true };
	struct cw_tree run = { .driver = run_driver };

	*trees = (struct cw_trees){ 0 };
	if (cw_driver_kubelet_tree(cgroupfs.driver, cgroup_root, cgroupfs.top) < 0 ||
	    cw_driver_kubelet_tree(slices.driver, cgroup_root, slices.top) < 0 ||
	    cw_driver_qos_path(nested.driver, cgroup_root, CW_QOS_GUARANTEED, nested.top) < 0 ||
	    cw_cgroup_path_join(trees->run_base, cgroup_root, RUN_BASE) < 0 ||
	    cw_driver_qos_path(run.driver, trees->run_base, CW_QOS_GUARANTEED, run.top) < 0)
		return -ENAMETOOLONG;

	trees->each[trees->count++] = cgroupfs;
	trees->each[trees->count++] = slices;
	if (strcmp(nested.top, slices.top) != 0)
		trees->each[trees->count++] = nested;
	trees->each[trees->count++] = run;
	return 0;
}

bool cw_trees_contain(const struct cw_trees *trees, const char *path)
{
	cw_trees_foreach(tree, trees)
		if (cw_cgroup_path_is_within(path, tree->top))
			return true;
	return cw_cgroup_path_is_within(path, trees->run_base);
}

bool cw_trees_lie_below(const struct cw_trees *trees, const char *path)
{
	cw_trees_foreach(tree, trees)
		if (cw_cgroup_path_is_within(tree->top, path))
			return true;
	return false;
}
