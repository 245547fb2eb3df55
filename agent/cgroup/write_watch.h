/* Tells when a cgroup file is written, which no tracepoint does. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/index.h"

struct cw_watch {
	int fd; /* readable when there are writes to take; -1 if the watch is off */
	pid_t own_pid;
	struct cw_index files;
	uint64_t dropped;
};

/* A file that is held open, and watched while it is. */
struct cw_watched_file {
	int fd;
	uint64_t key;
	void (*written)(struct cw_watched_file *file, pid_t writer);
};

#define CW_WATCH_OFF ((struct cw_watch){ .fd = -1 })
#define CW_WATCHED_FILE(callback) ((struct cw_watched_file){ .fd = -1, .written = (callback) })

int cw_watch_start(struct cw_watch *watch, struct cw_error *error);
void cw_watch_stop(struct cw_watch *watch);

/* Opens the file for reading and writing, unless it is open. Returns 0 or -errno. */
int cw_watch_open(struct cw_watch *watch, struct cw_watched_file *file, int dir_fd,
		  const char *name);
void cw_watch_close(struct cw_watch *watch, struct cw_watched_file *file);

/* Calls back for a batch of writes, our own left out. Returns false if some were lost. */
bool cw_watch_dispatch(struct cw_watch *watch);
