/*
 * CPUs that another manager holds exclusively: with a partition on v2, or with cpu_exclusive on v1.
 * The kernel gives them to none of the agent's cgroups.
 */
#pragma once

#include "cgroup/trees.h"
#include "model/withheld.h"

/* `ours` gets the CPUs of the agent's partitions, and of partitions in or above the pod trees. */
int cw_holders_find(const struct cw_hierarchy *hierarchy, const struct cw_trees *trees,
		    struct cw_withheld *withheld, struct cw_cpuset *ours, struct cw_error *error);

/*
 * A new v1 cpuset accepts no task until it has CPUs and memory nodes. This copies them from the
 * parent, less the CPUs that the cpuset's siblings hold exclusively.
 */
int cw_cpuset_seed(int dir_fd, const char *path, struct cw_error *error);

/*
 * cw_cpuset_seeded_without() returns the CPUs that cw_cpuset_seed() left out of `path` or an
 * ancestor. cw_cpuset_complete_seeds() adds back those of them that are in `cpus`.
 */
struct cw_cpuset cw_cpuset_seeded_without(const struct cw_hierarchy *hierarchy, const char *path);
void cw_cpuset_complete_seeds(const struct cw_hierarchy *hierarchy, const char *path,
			      const struct cw_cpuset *cpus);

/*
 * Adds to `withheld` those of `cpus` that `path` or an ancestor lacks. The highest cgroup that
 * lacks a CPU is named as its holder.
 */
void cw_holders_add_lacking(const struct cw_hierarchy *hierarchy, const char *path,
			    const struct cw_cpuset *cpus, struct cw_withheld *withheld);

/*
 * The agent must not widen the cgroups above the pod trees, so this fails if `root` or an ancestor
 * lacks CPUs that no other manager holds.
 */
int cw_holders_check_root(const struct cw_hierarchy *hierarchy, const char *root,
			  const struct cw_cpuset *online, const struct cw_withheld *withheld,
			  const struct cw_cpuset *ours, struct cw_error *error);

/* Moves CPUs from `withheld` to `ours` if a pinned cgroup's own manager holds them for it. */
void cw_holders_exempt(const struct cw_hierarchy *hierarchy, const char *pinned,
		       struct cw_withheld *withheld, struct cw_cpuset *ours);
