#include "daemon/own_cpus.h"

#include <string.h>

#include "base/log.h"
#include "base/process.h"
#include "cgroup/hierarchy.h"

/* The cgroup tree of `run` also has "kubepods" in its names. */
static bool is_in_pod(const char *cgroup, const struct cw_trees *trees)
{
	return strstr(cgroup, "kubepods") && !cw_cgroup_path_is_within(cgroup, trees->run_base);
}

int cw_own_cpus_choose(const struct cw_cpuset *reserved, const struct cw_cpuset *owned,
		       const struct cw_trees *trees, struct cw_error *error)
{
	struct cw_cpuset chosen = cw_cpuset_minus(reserved, owned), cpuset;
	char cgroup[CW_CGROUP_PATH_SIZE] = "";

	if (cw_thread_set_affinity(0, &chosen) == 0 || cw_cpuset_is_empty(owned))
		return 0;
	/* A pod has the CPUs that its allocator gives it, and is moved like any other. */
	(void)cw_hierarchy_whereabouts(getpid(), cgroup);
	if (is_in_pod(cgroup, trees) || cw_thread_follow_cpuset(0) < 0 ||
	    cw_thread_get_affinity(0, &cpuset) < 0 || !cw_cpuset_overlaps(&cpuset, owned))
		return 0;

	chosen = cw_cpuset_minus(&cpuset, owned);
	if (cw_cpuset_is_empty(&chosen))
		return cw_fail(
			error, -EBUSY,
			"will not run in cgroup %s, whose CPUs (%s) are all exclusive; start "
			"the agent in a cgroup that has the reserved CPUs (%s)",
			cgroup, CW_CPULIST(&cpuset), CW_CPULIST(reserved));
	if (!cw_cpuset_overlaps(&cpuset, reserved))
		cw_log_warning("cgroup %s has none of the reserved CPUs (%s), so the agent runs on "
			       "%s; start it in a cgroup that has them",
			       cgroup, CW_CPULIST(reserved), CW_CPULIST(&chosen));
	cw_own_threads_set_affinity(&chosen);
	return 0;
}
