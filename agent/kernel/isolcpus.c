/*
 * Before Linux 6.2, a task that enters a cpuset gets all of its CPUs, even isolated ones. A newer
 * kernel does that only to tasks that never set their affinity, and cw_affinities_save() has set it
 * for them all.
 */
#include "kernel/isolcpus.h"

#include <string.h>

#include "base/file.h"
#include "cgroup/cgroup.h"
#include "kernel/affinities.h"
#include "kernel/isolation.h"

bool cw_isolcpus_is_set(void)
{
	return !cw_cpuset_is_empty(cw_kernel_housekeeping());
}

static bool isolation_holds(const struct cw_hierarchy *hierarchy)
{
	struct cw_cpuset inherited;

	if (!cw_isolcpus_is_set())
		return false;
	inherited = cw_affinity_of_init(hierarchy);
	return cw_cpuset_equal(&inherited, cw_kernel_housekeeping());
}

/* `usual` is the cpuset of the host's cgroups that set none of their own. */
static int narrow(const struct cw_thread *thread, void *usual)
{
	if (cw_cpuset_is_subset(usual, thread->cpuset) && !cw_thread_is_narrowed(thread))
		cw_thread_replace_affinity(thread, cw_kernel_housekeeping());
	return 0;
}

/* This also applies in a cpuset that has no isolated CPU, since it may be given one later. */
static int widen(const struct cw_thread *thread, void *usual)
{
	if ((!usual || !cw_cpuset_is_subset(usual, thread->cpuset)) &&
	    (cw_affinity_is_the_kernels(thread) || !cw_thread_is_narrowed(thread)))
		cw_thread_replace_affinity(thread, NULL);
	return 0;
}

static int widen_if_narrowed(const struct cw_thread *thread, void *usual)
{
	return cw_thread_is_narrowed(thread) ? widen(thread, usual) : 0;
}

void cw_isolcpus_follow_host(const struct cw_hierarchy *hierarchy, const char *cgroup,
			     const struct cw_cpuset *exclusive)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");
	bool is_old = cw_kernel_forgets_affinities();
	struct cw_cpuset usual;
	const struct cw_thread_visitor visitor = { .found = is_old ? narrow : widen_if_narrowed,
						   .is_shallow = true,
						   .context = &usual };

	/* Unless the cpuset controller is enabled, an old kernel behaves as it would without us. */
	if (is_old && !cw_cgroup_passes_cpuset(fd))
		return;
	if (strcmp(cgroup, "/") == 0 || !isolation_holds(hierarchy) ||
	    cw_thread_read_init(hierarchy, &(struct cw_thread){ 0 }, &usual) < 0)
		return;
	usual = cw_cpuset_minus(&usual, exclusive);
	(void)cw_threads_walk(hierarchy, cgroup, &visitor);
}

void cw_isolcpus_follow_container(const struct cw_hierarchy *hierarchy, const char *cgroup,
				  bool may_own)
{
	struct cw_cpuset all;
	const struct cw_thread_visitor visitor = { .found = widen,
						   .context = may_own ? NULL : &all };

	if (!cw_kernel_forgets_affinities() && isolation_holds(hierarchy) &&
	    cw_effective_cpus(hierarchy, "/", &all) == 0)
		(void)cw_threads_walk(hierarchy, cgroup, &visitor);
}

static int disable_cpuset(int dir_fd, CW_UNUSED const char *path, CW_UNUSED void *context)
{
	(void)cw_file_write(dir_fd, "cgroup.subtree_control", "-cpuset");
	return 0;
}

/*
 * If the controller had been enabled before the agent came, PID 1 would have lost its isolation
 * then. So if PID 1 still has it, the agent enabled the controller and may disable it.
 */
void cw_isolcpus_restore(const struct cw_hierarchy *hierarchy)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");
	CW_AUTO(cw_affinities_restore) struct cw_affinities affinities = { 0 };

	if (!cw_hierarchy_is_v2(hierarchy) || !isolation_holds(hierarchy) ||
	    !cw_kernel_forgets_affinities() || cw_cgroup_cpuset_is_used_below(hierarchy, "/"))
		return;
	cw_affinities_save(&affinities, hierarchy, NULL);
	(void)cw_cgroup_walk(fd, "/", &(struct cw_cgroup_visitor){ .leave = disable_cpuset });
	(void)disable_cpuset(fd, "/", NULL);
}
