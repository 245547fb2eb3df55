#include "kernel/isolation.h"

#include <fcntl.h>

#include "cgroup/cgroup.h"

struct cw_cpuset cw_kernel_unbalanced_cpus(void)
{
	struct cw_cpuset unbalanced = { 0 };

	(void)cw_cgroup_read_cpus_at(AT_FDCWD, "/sys/devices/system/cpu/isolated", &unbalanced);
	return unbalanced;
}

struct cw_cpuset cw_kernel_isolated_cpus(void)
{
	struct cw_cpuset unbalanced = cw_kernel_unbalanced_cpus(), tickless = { 0 };

	/* The file is missing without CONFIG_NO_HZ_FULL, and reads "(null)" without nohz_full=. */
	(void)cw_cgroup_read_cpus_at(AT_FDCWD, "/sys/devices/system/cpu/nohz_full", &tickless);
	return cw_cpuset_or(&unbalanced, &tickless);
}

const struct cw_cpuset *cw_kernel_housekeeping(void)
{
	static struct cw_cpuset cpus;
	static bool is_known;

	if (!CW_TAKE(is_known, true)) {
		struct cw_cpuset isolated = cw_kernel_unbalanced_cpus();

		for (int cpu = 0; cpu < CW_MAX_CPUS && !cw_cpuset_is_empty(&isolated); cpu++)
			if (!cw_cpuset_has(&isolated, cpu))
				cw_cpuset_add(&cpus, cpu);
	}
	return &cpus;
}
