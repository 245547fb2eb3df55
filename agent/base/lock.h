/* Keeps two agents from using one directory, without letting an ordinary user lock them out. */
#pragma once

/*
 * Locks the directory until `dir_fd`, which must be open for reading, is closed. Returns 0, -errno,
 * or -EBUSY if another agent holds the lock. No file is created, so the directory may be a cgroup.
 */
int cw_lock_directory(int dir_fd);
