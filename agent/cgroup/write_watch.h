/* Tells when a cgroup file is written, which no tracepoint does. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/index.h"

struct cw_write_watch {
	int fd; /* readable when there are writes to take; -1 if the watch is off */
	pid_t own_pid;
	struct cw_index files;
	uint64_t dropped;
};

/* A file that is held open, and watched while it is. */
struct cw_watched_file {
	int fd;
	uint64_t key;
	int role; /* for its holder, to tell what it is embedded in */
};

#define CW_WRITE_WATCH_OFF ((struct cw_write_watch){ .fd = -1 })
#define CW_WATCHED_FILE(its_role) ((struct cw_watched_file){ .fd = -1, .role = (its_role) })

typedef void cw_write_handler(struct cw_watched_file *file, pid_t writer);

int cw_write_watch_start(struct cw_write_watch *watch, struct cw_error *error);
void cw_write_watch_stop(struct cw_write_watch *watch);

/* Opens the file for reading and writing, unless it is open. Returns 0 or -errno. */
int cw_write_watch_open(struct cw_write_watch *watch, struct cw_watched_file *file, int dir_fd,
			const char *name);
void cw_write_watch_close(struct cw_write_watch *watch, struct cw_watched_file *file);

/* Calls back for a batch of writes, our own left out. Returns false if some were lost. */
bool cw_write_watch_dispatch(struct cw_write_watch *watch, cw_write_handler *handler);
