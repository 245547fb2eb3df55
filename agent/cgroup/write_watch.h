/* Tells when a cgroup file is written, which no tracepoint does. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "base/error.h"
#include "base/index.h"

/* A point in time, as the watch's counts then. { 0 } is before anything was watched. */
struct cw_write_mark {
	uint64_t writes;
	uint64_t opens;
};

/* A file that is held open, and watched while it is. */
struct cw_watched_file {
	int fd;
	uint16_t role; /* lets the holder find the structure that embeds this one */

	/* The remaining fields are private to the watch. */
	bool is_due;
	uint64_t key;
	uint64_t opened_at;
	uint64_t written_at;
	uint64_t other_wrote_at; /* the last write by a process other than `writer` */
	unsigned int streak;     /* how many writes `writer` has made in close succession */
	pid_t writer;            /* the last process to write */
	TAILQ_ENTRY(cw_watched_file) link;
};

struct cw_write_watch {
	int fd; /* readable when there are writes to take; -1 if the watch is off */
	pid_t own_pid;
	int quiet_fd; /* the root of a mount through which writes make no events here; or -1 */
	struct cw_index files;
	TAILQ_HEAD(, cw_watched_file) due; /* written, but the handler has not been called yet */
	struct cw_write_mark now;
	uint64_t dropped;
	uint64_t dropped_at;
	bool is_drop_due;
};

#define CW_WRITE_WATCH_OFF ((struct cw_write_watch){ .fd = -1, .quiet_fd = -1 })
#define CW_WATCHED_FILE(its_role) ((struct cw_watched_file){ .fd = -1, .role = (its_role) })

typedef void cw_write_handler(struct cw_watched_file *file, pid_t writer);

int cw_write_watch_start(struct cw_write_watch *watch, struct cw_error *error);
void cw_write_watch_stop(struct cw_write_watch *watch);

/*
 * Each write of our own makes an event, which takes a fifth of the time of the write to drop. So
 * this has the watch ignore a mount that only we can use. It takes the descriptor over.
 */
void cw_write_watch_ignore_mount(struct cw_write_watch *watch, int mount_fd);

/* Opens the file for reading and writing, unless it is open. Returns 0 or -errno. */
int cw_write_watch_open(struct cw_write_watch *watch, struct cw_watched_file *file, int dir_fd,
			const char *name);
void cw_write_watch_close(struct cw_write_watch *watch, struct cw_watched_file *file);

/* Calls `handler` for a batch of other processes' writes. Returns false if events were lost. */
bool cw_write_watch_dispatch(struct cw_write_watch *watch, cw_write_handler *handler);

/* No write has been reported. One may yet be, since a write takes effect before its event. */
#define CW_WRITER_AWAITED (-1)

/*
 * The process that has written the file with that key since the mark. Returns 0 if that is not
 * certain, because several processes have written it or because events may have been lost.
 *
 * It first reads all pending events, after which the descriptor no longer signals them. So call
 * cw_write_watch_dispatch() soon if cw_write_watch_has_due() is true.
 */
pid_t cw_write_watch_sole_writer(struct cw_write_watch *watch, uint64_t key,
				 struct cw_write_mark since);
bool cw_write_watch_has_due(const struct cw_write_watch *watch);

/* The process that keeps writing the file, or 0. Merely being the last writer is not enough. */
pid_t cw_watched_file_rival(const struct cw_watched_file *file);
