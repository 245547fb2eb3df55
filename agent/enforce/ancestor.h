/*
 * The cgroups above containers. On v2 a write to one of them can change a container's CPUs without
 * touching its files, so they are watched too.
 */
#pragma once

#include "enforce/state.h"

/* Takes hold of the parent of the cgroup at `path`, and so of all above it. */
int cw_ancestor_acquire(struct cw_enforcer *enforcer, const char *path, size_t tree_length,
			struct cw_ancestor **ancestor, struct cw_error *error);
void cw_ancestor_release(struct cw_ancestor **ancestor);

/* Closes its files, so that writes to them wake nobody, and opens them again. */
void cw_ancestor_mute(struct cw_ancestor *ancestor);
int cw_ancestor_watch(struct cw_ancestor *ancestor, struct cw_error *error);

/* Above a partition, their cpuset.cpus.exclusive is watched too. */
void cw_ancestors_watch_exclusive(const struct cw_container *container);

/* Both work from the top down to the container's parent. */
int cw_ancestors_enable_cpuset(const struct cw_container *container, struct cw_error *error);
int cw_ancestors_widen(const struct cw_container *container, struct cw_error *error);

bool cw_ancestor_is_above(const struct cw_ancestor *ancestor, const struct cw_container *container);

/*
 * One write to an ancestor makes many containers drift. The first to ask gets false, and the
 * others that it has harmed get true at their next reconcile.
 */
bool cw_ancestors_share_drift(struct cw_container *container);

/* That file of the topmost ancestor in which it lacks some of `cpus`, or NULL. */
const struct cw_watched_file *cw_ancestors_find_lack(const struct cw_container *container,
						     enum cw_file_id id,
						     const struct cw_cpuset *cpus);
