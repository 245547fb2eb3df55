/*
 * The cgroups above containers. On v2 a write to one of them can change a container's CPUs without
 * touching its files, so they are watched too.
 */
#pragma once

#include "enforce/state.h"

/* Takes a reference to the parent of the cgroup at `path`, and so to all its ancestors. */
int cw_ancestor_acquire(struct cw_enforcer *enforcer, const char *path, size_t tree_length,
			struct cw_ancestor **ancestor, struct cw_error *error);
void cw_ancestor_release(struct cw_ancestor **ancestor);

/* Muting closes the ancestor's files, so that writes to them wake nobody. Watching reopens them. */
void cw_ancestor_mute(struct cw_ancestor *ancestor);
int cw_ancestor_watch(struct cw_ancestor *ancestor, struct cw_error *error);

/* For a container that is a partition: also watches each ancestor's cpuset.cpus.exclusive. */
void cw_ancestors_watch_exclusive(const struct cw_container *container);

/* Both work from the top down to the container's parent. */
int cw_ancestors_enable_cpuset(const struct cw_container *container, struct cw_error *error);
int cw_ancestors_widen(const struct cw_container *container, struct cw_error *error);

bool cw_ancestor_is_above(const struct cw_ancestor *ancestor, const struct cw_container *container);

/*
 * One write to an ancestor makes many containers drift, but should count once. Returns false for
 * the first container that asks, and true for the other affected ones at their next reconcile.
 */
bool cw_ancestors_share_drift(struct cw_container *container);

/* The file `id` of the topmost ancestor whose list lacks some of `cpus`, or NULL. */
const struct cw_watched_file *cw_ancestors_find_lack(const struct cw_container *container,
						     enum cw_file_id id,
						     const struct cw_cpuset *cpus);
