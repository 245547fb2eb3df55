/* Keeps two agents from using one directory, in a way that no ordinary user can hinder. */
#pragma once

/*
 * Holds the directory until `dir_fd` is closed, which must be open for reading. Returns 0, -errno,
 * or -EBUSY if another agent holds it. It leaves nothing in the directory, which may be a cgroup.
 */
int cw_lock_directory(int dir_fd);
