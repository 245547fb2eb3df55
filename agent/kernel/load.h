/* How busy each CPU has been, from /proc/stat. */
#pragma once

#include "base/cpuset.h"

#define CW_LOAD_PATH "/proc/stat"

/* Clock ticks since boot. */
struct cw_load {
	struct cw_cpuset online;
	uint64_t busy[CW_MAX_CPUS], idle[CW_MAX_CPUS];
	uint64_t steal[CW_MAX_CPUS]; /* the part of `busy` that a hypervisor took */
};

/* Returns 0 or -errno. */
int cw_load_read(const char *path, struct cw_load *load);

/* The part of the time between two readings that `cpu` was busy, or NAN if they do not tell. */
double cw_load_between(const struct cw_load *before, const struct cw_load *after, int cpu);
