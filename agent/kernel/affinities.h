/*
 * Before Linux 6.2 a thread loses the affinity that it chose whenever its cpuset changes, or its
 * cgroup gains or loses the controller. These keep it, around a change to the host's cgroups.
 */
#pragma once

#include "base/cpuset.h"
#include "cgroup/trees.h"

/* { 0 } has none. */
struct cw_affinities {
	const char *except; /* a cgroup whose threads are to lose theirs, or NULL */
	struct cw_affinity_note *notes;
	size_t count;
	bool is_saved;
};

/*
 * Passes over `trees`, which may be NULL. It does nothing a second time, or on a kernel that keeps
 * them itself. Only one thread may call it.
 */
void cw_affinities_save(struct cw_affinities *affinities, const struct cw_hierarchy *hierarchy,
			const struct cw_trees *trees);

/* Gives each thread as much of its choice as its cpuset now allows, and forgets them. */
void cw_affinities_restore(struct cw_affinities *affinities);

/* Gives `cpus` to each thread in and below the cgroup that has chosen none of its own. */
void cw_affinities_set_default(const struct cw_hierarchy *hierarchy, const char *cgroup,
			       const struct cw_cpuset *cpus);
