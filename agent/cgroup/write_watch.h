/* Tells when a cgroup file is written, which no tracepoint does. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "base/error.h"
#include "base/index.h"

/* A moment, by how much the watch had seen. { 0 } is before it watched anything. */
struct cw_write_mark {
	uint64_t writes;
	uint64_t opens;
};

/* A file that is held open, and watched while it is. */
struct cw_watched_file {
	int fd;
	uint16_t role; /* for its holder, to tell what it is embedded in */

	/* The rest is the watch's own. */
	bool is_due;
	uint64_t key;
	uint64_t opened_at;
	uint64_t written_at;
	uint64_t other_wrote_at; /* the last write that was not that writer's */
	unsigned int streak;     /* its writes in close succession */
	pid_t writer;            /* the last */
	TAILQ_ENTRY(cw_watched_file) link;
};

struct cw_write_watch {
	int fd; /* readable when there are writes to take; -1 if the watch is off */
	pid_t own_pid;
	struct cw_index files;
	TAILQ_HEAD(, cw_watched_file) due; /* written, and not yet called back for */
	struct cw_write_mark now;
	uint64_t dropped;
	uint64_t dropped_at;
	bool is_drop_due;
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

/* There has been no such write, or it is not yet announced: a write takes effect before that. */
#define CW_WRITER_AWAITED (-1)

/*
 * Who has written the file with that key since the mark. It is 0 if that is not certain, because
 * several have, or because some writes may have gone unseen.
 *
 * It first reads all the writes that are announced. The descriptor is then no longer readable for
 * those, so call cw_write_watch_dispatch() soon if cw_write_watch_has_due() says so.
 */
pid_t cw_write_watch_sole_writer(struct cw_write_watch *watch, uint64_t key,
				 struct cw_write_mark since);
bool cw_write_watch_has_due(const struct cw_write_watch *watch);

/* The process that keeps writing it, or 0. One that merely wrote last is no rival. */
pid_t cw_watched_file_rival(const struct cw_watched_file *file);
