/* The CPUs that the kernel was booted to keep quiet. */
#pragma once

#include "base/cpuset.h"

/* Those of isolcpus= and of nohz_full=. */
struct cw_cpuset cw_kernel_isolated_cpus(void);
