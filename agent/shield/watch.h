/* Watches for writes to the cpusets that the host shield has set, such as systemd's on a reload. */
#pragma once

#include "cgroup/write_watch.h"

/* Start `writes`, or leave it off, and zero the rest. */
struct cw_shield_watch {
	struct cw_write_watch writes;
	struct cw_index by_inode;
	LIST_HEAD(, cw_shield_file) files;
	size_t count;
};

/* Both functions do nothing if `watch` is NULL. Add a file before reading it. */
void cw_shield_watch_add(struct cw_shield_watch *watch, const char *path);
/* Stops watching each file that has not been added since the last call. */
void cw_shield_watch_sweep(struct cw_shield_watch *watch);

/* For when `writes.fd` is readable. Returns whether anyone else has written. */
bool cw_shield_watch_take(struct cw_shield_watch *watch);
void cw_shield_watch_stop(struct cw_shield_watch *watch);
