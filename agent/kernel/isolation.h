/* The CPUs that the kernel was booted to keep quiet. */
#pragma once

#include "base/cpuset.h"

/* The CPUs of isolcpus=. */
struct cw_cpuset cw_kernel_unbalanced_cpus(void);

/* The CPUs of isolcpus= and of nohz_full=. */
struct cw_cpuset cw_kernel_isolated_cpus(void);

/* Every possible CPU except those of isolcpus=. Empty if isolcpus= isolates no CPU. */
const struct cw_cpuset *cw_kernel_housekeeping(void);
