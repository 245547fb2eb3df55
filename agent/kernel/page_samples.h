/*
 * Finds the NUMA nodes of some processes' pages, by sampling. Reading numa_maps would hold a
 * process's mmap lock while it walks every page of a mapping. Sampling holds that lock for 16 pages
 * at a time, though it may have to wait for it.
 */
#pragma once

#include "model/memory.h"

/*
 * Adds the huge pages of the processes in and below the cgroup, and if asked their anonymous and
 * shared memory. Returns 0 or -errno: -E2BIG if there is too much to look at.
 */
int cw_pages_sample(int dir_fd, bool with_ordinary, struct cw_memory_map *map);
