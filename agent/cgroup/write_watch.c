/*
 * fanotify rather than inotify: it names the writer, so our own writes are told apart, and its
 * marks need not count against a limit. Events carry descriptors because cgroup files have no
 * usable file handles before Linux 6.6.
 */
#include "cgroup/write_watch.h"

#include <fcntl.h>
#include <sys/fanotify.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* Each event holds a descriptor, and two batches can be open at once. */
#define BATCH 16
/* Bounds the reading, since a rival can cause events as fast as they are read. */
#define MAX_BATCHES 16

/*
 * A process is a rival after RIVAL_STREAK writes in a row to one file, with at most RIVAL_GAP
 * writes to other files between any two.
 */
#define RIVAL_STREAK 16
#define RIVAL_GAP 256

int cw_write_watch_start(struct cw_write_watch *watch, struct cw_error *error)
{
	watch->fd =
		fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_NONBLOCK | FAN_UNLIMITED_MARKS,
			      O_RDONLY | O_CLOEXEC);
	if (watch->fd < 0)
		return cw_fail(error, cw_errno(), "cannot watch cpuset writes: fanotify: %m");
	watch->own_pid = getpid();
	TAILQ_INIT(&watch->due);
	return 0;
}

void cw_write_watch_stop(struct cw_write_watch *watch)
{
	cw_close(&watch->fd);
	cw_close(&watch->quiet_fd);
}

void cw_write_watch_ignore_mount(struct cw_write_watch *watch, int mount_fd)
{
	CW_AUTO_CLOSE int fd = mount_fd;

	if (fd >= 0 && fanotify_mark(watch->fd,
				     FAN_MARK_ADD | FAN_MARK_MOUNT | FAN_MARK_IGNORED_MASK |
					     FAN_MARK_IGNORED_SURV_MODIFY,
				     FAN_MODIFY, fd, ".") == 0)
		watch->quiet_fd = CW_TAKE_FD(fd);
}

/* Inode numbers repeat between v1 hierarchies. */
static int identify(int fd, uint64_t *key)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return cw_errno();
	*key = status.st_ino ^ (uint64_t)minor(status.st_dev) << 44;
	return 0;
}

int cw_write_watch_open(struct cw_write_watch *watch, struct cw_watched_file *file, int dir_fd,
			const char *name)
{
	int r;

	if (file->fd >= 0)
		return 0;
	file->fd = openat(dir_fd, name, O_RDWR | O_CLOEXEC);
	if (file->fd < 0)
		return cw_errno();
	if (watch->fd < 0)
		return 0;

	*file = (struct cw_watched_file){ file->fd, .role = file->role,
					  .opened_at = ++watch->now.opens };
	r = identify(file->fd, &file->key);
	if (r == 0)
		r = cw_index_add(&watch->files, &file->key);
	if (r == 0 && fanotify_mark(watch->fd, FAN_MARK_ADD, FAN_MODIFY, file->fd, NULL) < 0)
		r = cw_errno();
	if (r < 0)
		cw_write_watch_close(watch, file);
	return r;
}

void cw_write_watch_close(struct cw_write_watch *watch, struct cw_watched_file *file)
{
	/* A mark outlives the removal of its cgroup, and would hold the inode for ever. */
	if (file->fd >= 0 && watch->fd >= 0) {
		(void)fanotify_mark(watch->fd, FAN_MARK_REMOVE, FAN_MODIFY, file->fd, NULL);
		cw_index_remove(&watch->files, &file->key);
	}
	if (CW_TAKE(file->is_due, false))
		TAILQ_REMOVE(&watch->due, file, link);
	cw_close(&file->fd);
}

static struct cw_watched_file *find(const struct cw_write_watch *watch, uint64_t key)
{
	return cw_index_find(&watch->files, key, struct cw_watched_file, key);
}

static void note_write(struct cw_write_watch *watch, const struct fanotify_event_metadata *event)
{
	struct cw_watched_file *file;
	uint64_t key = 0;

	if (event->pid == watch->own_pid || identify(event->fd, &key) < 0)
		return;
	file = find(watch, key);
	if (!file)
		return;
	if (file->writer != event->pid)
		file->other_wrote_at = file->written_at;
	if (file->writer != event->pid || watch->now.writes - file->written_at > RIVAL_GAP)
		file->streak = 0;
	file->streak += file->streak < RIVAL_STREAK;
	file->writer = event->pid;
	file->written_at = ++watch->now.writes;
	if (!CW_TAKE(file->is_due, true))
		TAILQ_INSERT_TAIL(&watch->due, file, link);
}

static void note_drop(struct cw_write_watch *watch)
{
	watch->dropped++;
	watch->dropped_at = ++watch->now.writes;
	watch->is_drop_due = true;
}

struct batch {
	ssize_t length;
	struct fanotify_event_metadata events[BATCH];
};

static void close_batch(struct batch *batch)
{
	for (struct fanotify_event_metadata *event = batch->events;
	     FAN_EVENT_OK(event, batch->length); event = FAN_EVENT_NEXT(event, batch->length))
		cw_close(&event->fd);
}

/*
 * Returns false if no event was waiting. A short read does not mean that the queue is empty,
 * because the kernel ends a read at an event that it cannot deliver.
 */
static bool read_batch(struct cw_write_watch *watch, struct batch *batch)
{
	ssize_t length = read(watch->fd, batch->events, sizeof(batch->events));

	batch->length = length;
	if (length < 0 && errno == EAGAIN)
		return false;
	/* An event whose file has been removed cannot be opened, and needs no answer. */
	if (length < 0 && errno != ENODEV)
		note_drop(watch);
	for (const struct fanotify_event_metadata *event = batch->events;
	     FAN_EVENT_OK(event, length); event = FAN_EVENT_NEXT(event, length)) {
		if (event->fd >= 0)
			note_write(watch, event);
		else
			note_drop(watch);
	}
	return true;
}

bool cw_write_watch_dispatch(struct cw_write_watch *watch, cw_write_handler *handler)
{
	/* The events' descriptors are closed after the repairs, which need not wait for that. */
	CW_AUTO(close_batch) struct batch batch;

	(void)read_batch(watch, &batch);
	for (int i = 0; i < BATCH && !TAILQ_EMPTY(&watch->due); i++) {
		struct cw_watched_file *file = TAILQ_FIRST(&watch->due);

		TAILQ_REMOVE(&watch->due, file, link);
		file->is_due = false;
		handler(file, file->writer);
	}
	return !CW_TAKE(watch->is_drop_due, false);
}

bool cw_write_watch_has_due(const struct cw_write_watch *watch)
{
	return !TAILQ_EMPTY(&watch->due) || watch->is_drop_due;
}

static bool catch_up(struct cw_write_watch *watch)
{
	for (int i = 0; i < MAX_BATCHES; i++) {
		CW_AUTO(close_batch) struct batch batch;

		if (!read_batch(watch, &batch))
			return true;
	}
	return false;
}

pid_t cw_write_watch_sole_writer(struct cw_write_watch *watch, uint64_t key,
				 struct cw_write_mark since)
{
	const struct cw_watched_file *file = find(watch, key);

	if (!file || file->opened_at > since.opens || !catch_up(watch) ||
	    watch->dropped_at > since.writes || file->other_wrote_at > since.writes)
		return 0;
	return file->written_at > since.writes ? file->writer : CW_WRITER_AWAITED;
}

pid_t cw_watched_file_rival(const struct cw_watched_file *file)
{
	return file->streak == RIVAL_STREAK ? file->writer : 0;
}
