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

	/* It is missing without CONFIG_NO_HZ_FULL, and reads "(null)" where it is not in use. */
	(void)cw_cgroup_read_cpus_at(AT_FDCWD, "/sys/devices/system/cpu/nohz_full", &tickless);
	return cw_cpuset_or(&unbalanced, &tickless);
}
