/* Under isolcpus=, gives new tasks the affinities that they would have had without us. */
#pragma once

#include "base/cpuset.h"
#include "cgroup/hierarchy.h"

/* Whether the kernel was booted with isolcpus=. */
bool cw_isolcpus_is_set(void);

/* For a cgroup of the host's that a task has entered. */
void cw_isolcpus_follow_host(const struct cw_hierarchy *hierarchy, const char *cgroup,
			     const struct cw_cpuset *exclusive);

/* For a pod's container that is starting. `may_own` says that its cpuset is or will be its own. */
void cw_isolcpus_follow_container(const struct cw_hierarchy *hierarchy, const char *cgroup,
				  bool may_own);

/*
 * Disables the cpuset controller if nothing uses it. Before Linux 6.2, isolcpus= applies to new
 * services only while that controller is disabled.
 */
void cw_isolcpus_restore(const struct cw_hierarchy *hierarchy);
