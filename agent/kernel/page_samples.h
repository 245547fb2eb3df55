/*
 * Finds out on which nodes some processes have their pages, by asking about a sample of them.
 * Reading numa_maps would walk every page of a mapping while it holds the process's mmap lock.
 * This holds that lock for 16 pages at a time. It may wait for the lock, though.
 */
#pragma once

#include "model/memory.h"

/*
 * Adds the huge pages of the processes in and below the cgroup, and if asked their anonymous and
 * shared memory. Returns 0 or -errno: -E2BIG if there is too much to look at.
 */
int cw_pages_sample(int dir_fd, bool with_ordinary, struct cw_memory_map *map);
