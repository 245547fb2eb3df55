/* The pod trees that the agent manages: kubelet's, and the one that it keeps for `run`. */
#pragma once

#include "cgroup/driver.h"

#define CW_MAX_TREES 4

struct cw_tree {
	enum cw_driver driver;
	bool is_kubelets;
	bool is_systemds;              /* its cgroups are systemd's units */
	char top[CW_CGROUP_PATH_SIZE]; /* as cw_driver_parse() and cw_driver_class_path() take it */
};

/* Kubelet can be restarted with the other driver, so this lists every place for its tree. */
struct cw_trees {
	struct cw_tree each[CW_MAX_TREES];
	size_t count;
	/* Holds run's tree, and its workloads that have no pod. */
	char run_base[CW_CGROUP_PATH_SIZE];
};

#define cw_trees_foreach(tree, trees)                                                              \
	for (const struct cw_tree *(tree) = (trees)->each;                                         \
	     (tree) < (trees)->each + (trees)->count; (tree)++)

/* Only computes the paths; none need exist. Returns 0 or -ENAMETOOLONG. */
int cw_trees_init(struct cw_trees *trees, const char *cgroup_root, enum cw_driver run_driver);

/* Whether the cgroup is in a tree or in `run_base`; and whether a tree lies below the cgroup. */
bool cw_trees_contain(const struct cw_trees *trees, const char *path);
bool cw_trees_lie_below(const struct cw_trees *trees, const char *path);

static inline const struct cw_tree *cw_trees_run(const struct cw_trees *trees)
{
	return &trees->each[trees->count - 1];
}
