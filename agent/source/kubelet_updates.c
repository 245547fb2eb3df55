#include "source/kubelet_updates.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>

#include "base/clock.h"
#include "base/error.h"

static uint64_t digest(const struct cw_file_stamp *stamp)
{
	uint64_t changed_ns =
		(uint64_t)stamp->changed.tv_sec * CW_SECOND + (uint64_t)stamp->changed.tv_nsec;

	return changed_ns ^ __builtin_bswap64(stamp->inode);
}

static bool has_events(const struct cw_kubelet_updates *updates)
{
	return poll(&(struct pollfd){ .fd = updates->inotify_fd, .events = POLLIN }, 1, 0) != 0;
}

static bool watch_directory(const struct cw_kubelet_updates *updates)
{
	CW_AUTO_CLOSE int fd = cw_file_open(AT_FDCWD, updates->kubelet->directory, O_PATH);

	return fd >= 0 && inotify_add_watch(updates->inotify_fd, CW_FD_PATH(fd),
					    IN_MOVED_TO | IN_CLOSE_WRITE | IN_DELETE) >= 0;
}

void cw_kubelet_updates_start(struct cw_kubelet_updates *updates, const struct cw_kubelet *kubelet)
{
	int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);

	updates->kubelet = kubelet;
	updates->inotify_fd = fd < 0 ? cw_errno() : fd;
}

void cw_kubelet_updates_stop(struct cw_kubelet_updates *updates)
{
	cw_close(&updates->inotify_fd);
}

struct cw_file_stamp cw_kubelet_updates_take(struct cw_kubelet_updates *updates)
{
	struct cw_file_stamp stamp;
	char events[4096];

	if (updates->inotify_fd >= 0 && (!updates->is_watching || has_events(updates))) {
		updates->is_taking = true;
		while (read(updates->inotify_fd, events, sizeof(events)) > 0)
			continue;
		/* The directory may not have been there before. */
		updates->is_watching = watch_directory(updates);
	}
	stamp = cw_file_stamp(updates->kubelet->checkpoint);
	updates->latest = digest(&stamp);
	updates->is_taking = false;
	return stamp;
}

bool cw_kubelet_has_update(const struct cw_kubelet_updates *updates,
			   const struct cw_file_stamp *since)
{
	if (!updates->is_watching)
		return cw_file_has_changed(updates->kubelet->checkpoint, since);
	/* Checked in the order in which an update passes through them, so that none is missed. */
	return has_events(updates) || updates->is_taking || updates->latest != digest(since);
}
