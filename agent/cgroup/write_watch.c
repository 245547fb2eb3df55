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

#define BATCH 32

int cw_write_watch_start(struct cw_write_watch *watch, struct cw_error *error)
{
	watch->fd =
		fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_NONBLOCK | FAN_UNLIMITED_MARKS,
			      O_RDONLY | O_CLOEXEC);
	if (watch->fd < 0)
		return cw_fail(error, cw_errno(), "cannot watch cpuset writes: fanotify: %m");
	watch->own_pid = getpid();
	return 0;
}

void cw_write_watch_stop(struct cw_write_watch *watch)
{
	cw_close(&watch->fd);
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
	cw_close(&file->fd);
}

static void deliver(struct cw_write_watch *watch, const struct fanotify_event_metadata *event,
		    cw_write_handler *handler)
{
	CW_AUTO_CLOSE int fd = event->fd;
	struct cw_watched_file *file;
	uint64_t key;

	if (event->pid == watch->own_pid || identify(fd, &key) < 0)
		return;
	file = cw_index_find(&watch->files, key, struct cw_watched_file, key);
	if (file)
		handler(file, event->pid);
}

bool cw_write_watch_dispatch(struct cw_write_watch *watch, cw_write_handler *handler)
{
	struct fanotify_event_metadata events[BATCH];
	ssize_t length = read(watch->fd, events, sizeof(events));
	uint64_t dropped_before = watch->dropped;

	/* An event whose file has been removed cannot be opened, and needs no answer. */
	if (length < 0 && errno != EAGAIN && errno != ENODEV)
		watch->dropped++;
	for (const struct fanotify_event_metadata *event = events; FAN_EVENT_OK(event, length);
	     event = FAN_EVENT_NEXT(event, length)) {
		if (event->fd >= 0)
			deliver(watch, event, handler);
		else
			watch->dropped++;
	}
	return watch->dropped == dropped_before;
}
