/* CPU sets as the kernel's hexadecimal masks: "f,0000000c" is 2-3,32-35. */
#pragma once

#include "base/cpuset.h"

/* Returns 0 or -EINVAL. CPUs from CW_MAX_CPUS on are dropped. A final newline is allowed. */
int cw_cpumask_parse(const char *text, struct cw_cpuset *set);

/* Omits leading groups of zeros, because the kernel refuses a mask wider than its own. */
const char *cw_cpumask_format(const struct cw_cpuset *set, struct cw_cpulist *mask);
