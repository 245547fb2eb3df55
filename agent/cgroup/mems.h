/* A cgroup's memory nodes. `fd` is its cpuset.mems, and each function returns 0 or -errno. */
#pragma once

#include "base/cpuset.h"

#define CW_MEMS_FILE "cpuset.mems"
#define CW_NODES_WITH_MEMORY_FILE "/sys/devices/system/node/has_memory"

/* Whether `nodes`, as the cgroup's cpuset.mems, exclude any node that its parent has. */
bool cw_mems_are_narrow(int dir_fd, const struct cw_cpuset *nodes);

/* The nodes that the agent has bound the cgroup to; empty if it has not bound it. */
struct cw_cpuset cw_mems_read_binding(int dir_fd);

/*
 * Migrates the pages of the cgroup's processes to `nodes`, and then writes cpuset.mems. This can
 * take minutes. The file must have an undo note; if the note is removed meanwhile, the file is left
 * with its original value.
 */
int cw_mems_bind(int dir_fd, int fd, const struct cw_cpuset *nodes);

/* Restores the nodes in the undo note, without migrating pages first, and removes the note. */
int cw_mems_put_back(int dir_fd, int fd);
