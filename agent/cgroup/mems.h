/* A cgroup's memory nodes. `fd` is its cpuset.mems, and each function returns 0 or -errno. */
#pragma once

#include "base/cpuset.h"

#define CW_MEMS_FILE "cpuset.mems"
#define CW_NODES_WITH_MEMORY_FILE "/sys/devices/system/node/has_memory"

/* Whether those nodes, as its cpuset.mems, keep it from any that its parent has. */
bool cw_mems_are_narrow(int dir_fd, const struct cw_cpuset *nodes);

/* The nodes that we have bound it to. It is empty if we have not. */
struct cw_cpuset cw_mems_read_binding(int dir_fd);

/*
 * Moves the pages of its processes to those nodes, and then keeps it to them. It can take minutes.
 * The file must have an undo note, and if that goes meanwhile the cgroup is left as it was noted.
 */
int cw_mems_bind(int dir_fd, int fd, const struct cw_cpuset *nodes);

/* Writes the nodes that were noted, which moves no page, and forgets the note. */
int cw_mems_put_back(int dir_fd, int fd);
