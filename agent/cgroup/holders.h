/*
 * CPUs that another manager has made its own: with a partition on v2, or with cpu_exclusive on v1.
 * The kernel gives them to no cgroup of ours.
 */
#pragma once

#include "cgroup/trees.h"
#include "model/withheld.h"

/* `ours` gets the CPUs of our own partitions, and of those within the pod trees or above them. */
int cw_holders_find(const struct cw_hierarchy *hierarchy, const struct cw_trees *trees,
		    struct cw_withheld *withheld, struct cw_cpuset *ours, struct cw_error *error);

/*
 * A new v1 cpuset takes no task until it has CPUs and memory nodes. This gives it its parent's,
 * less the CPUs that its siblings hold.
 */
int cw_cpuset_seed(int dir_fd, const char *path, struct cw_error *error);

/* The CPUs that `path` or an ancestor had to be seeded without, and giving them those of `cpus`. */
struct cw_cpuset cw_cpuset_seeded_without(const struct cw_hierarchy *hierarchy, const char *path);
void cw_cpuset_complete_seeds(const struct cw_hierarchy *hierarchy, const char *path,
			      const struct cw_cpuset *cpus);

/* Withholds those of `cpus` that `path` or an ancestor lacks, in the name of the highest such. */
void cw_holders_add_lacking(const struct cw_hierarchy *hierarchy, const char *path,
			    const struct cw_cpuset *cpus, struct cw_withheld *withheld);

/* What lies above the pod trees is not ours to widen: fails if it lacks CPUs that nobody holds. */
int cw_holders_check_root(const struct cw_hierarchy *hierarchy, const char *root,
			  const struct cw_cpuset *online, const struct cw_withheld *withheld,
			  const struct cw_cpuset *ours, struct cw_error *error);

/* Moves a pinned cgroup's CPUs to `ours`, where its own manager holds them for it. */
void cw_holders_exempt(const struct cw_hierarchy *hierarchy, const char *pinned,
		       struct cw_withheld *withheld, struct cw_cpuset *ours);
