/* The CPUs that the kernel was booted to keep quiet. */
#pragma once

#include "base/cpuset.h"

/* Those of isolcpus=. */
struct cw_cpuset cw_kernel_unbalanced_cpus(void);

/* Those, and those of nohz_full=. */
struct cw_cpuset cw_kernel_isolated_cpus(void);

/* Every CPU that there could be, but those of isolcpus=. It is empty if there are none such. */
const struct cw_cpuset *cw_kernel_housekeeping(void);
