#include "daemon/state_dir.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "daemon/checkpoint.h"
#include "daemon/commit.h"
#include "daemon/control.h"
#include "daemon/mode.h"

int cw_daemon_open_state(struct cw_daemon *daemon, struct cw_error *error)
{
	const char *path = daemon->settings->state_dir;
	int r = cw_file_make_directories(path, 0700);
	CW_AUTO_CLOSE int fd = -1;

	if (r < 0)
		return cw_fail(error, r, "cannot make %s: %s; choose another --state-dir", path,
			       strerror(-r));
	fd = cw_state_dir_lock(path, error);
	if (fd < 0)
		return fd;
	if (daemon->state_fd < 0)
		daemon->state_fd = CW_TAKE_FD(fd);
	else if (dup3(fd, daemon->state_fd, O_CLOEXEC) < 0)
		return cw_fail(error, cw_errno(), "cannot open %s: %m", path);
	return 0;
}

/* In a pod or a hardened unit the path is a mount, and only a restart can mount a new directory. */
static int give_up(struct cw_daemon *daemon, struct cw_error *error)
{
	cw_error_format(error, "%s was removed beneath its mount, which takes a restart to mend",
			daemon->settings->state_dir);
	/* Do not exit during a pause, because the next agent would not know of it. */
	if (!daemon->paused[CW_PAUSED_BY_COMMAND])
		cw_daemon_fail(daemon, -ENOENT, error);
	return -ENOENT;
}

static int keep_directory(struct cw_daemon *daemon, struct cw_error *error)
{
	const char *path = daemon->settings->state_dir;
	struct stat ours, named;
	int r;

	if (fstat(daemon->state_fd, &ours) < 0)
		return 0;
	if (stat(path, &named) == 0 && named.st_dev == ours.st_dev && named.st_ino == ours.st_ino)
		return ours.st_nlink ? 0 : give_up(daemon, error);
	r = cw_daemon_open_state(daemon, error);
	if (r < 0)
		return r;
	cw_log_warning("%s was removed or replaced; its files are written again", path);
	if (cw_role_writes(daemon->settings->role))
		cw_saver_save(&daemon->saver);
	/* This writes the shields' records again. */
	cw_daemon_spread_pools(daemon);
	return 0;
}

void cw_daemon_keep_state(struct cw_daemon *daemon)
{
	struct cw_error error;
	int r = keep_directory(daemon, &error);

	if (r == 0) {
		if (cw_role_writes(daemon->settings->role))
			cw_saver_save_if_missing(&daemon->saver);
		cw_daemon_save_pauses(daemon);
		r = cw_control_keep_listening(daemon->control, &error);
	}
	if (!CW_TAKE(daemon->state_is_lost, r < 0) && r < 0 && !daemon->failure)
		cw_log_warning("%s", error.message);
}
