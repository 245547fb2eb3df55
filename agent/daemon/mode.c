#include "daemon/mode.h"

#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "daemon/checkpoint.h"
#include "daemon/commit.h"
#include "daemon/systemd_sync.h"
#include "source/run/run.h"

static const char *const pause_files[CW_PAUSER_COUNT] = { CW_PAUSE_FILE, CW_ANNOTATION_PAUSE_FILE };

void cw_daemon_restore_pauses(struct cw_daemon *daemon)
{
	for (int pauser = 0; pauser < CW_PAUSER_COUNT; pauser++)
		daemon->paused[pauser] =
			faccessat(daemon->state_fd, pause_files[pauser], F_OK, 0) == 0;
}

void cw_daemon_save_pauses(struct cw_daemon *daemon)
{
	for (int pauser = 0; pauser < CW_PAUSER_COUNT; pauser++)
		if (daemon->paused[pauser] &&
		    faccessat(daemon->state_fd, pause_files[pauser], F_OK, 0) < 0)
			(void)cw_file_replace(daemon->state_fd, pause_files[pauser], "", 0);
}

static void spread_mode(struct cw_daemon *daemon)
{
	enum cw_mode mode = cw_daemon_mode(daemon);

	cw_enforcer_set_mode(daemon->enforcer, mode);
	cw_systemd_sync_set_mode(daemon->systemd, mode);
	daemon->fences.is_paused = mode != CW_MODE_ENFORCING;
	cw_daemon_spread_pools(daemon);
	if (daemon->run)
		cw_run_check_soon(daemon->run);
	if (daemon->pins)
		cw_pins_check_soon(daemon->pins);
}

int cw_daemon_set_paused(struct cw_daemon *daemon, enum cw_pauser pauser, bool paused,
			 struct cw_error *error)
{
	const char *file = pause_files[pauser];
	int r = 0;

	if (daemon->paused[pauser] == paused)
		return 0;
	if (paused)
		r = cw_file_replace(daemon->state_fd, file, "", 0);
	else if (unlinkat(daemon->state_fd, file, 0) < 0 && errno != ENOENT)
		r = cw_errno();

	/* Apply the pause at once, even if it could not be saved for the next agent. */
	daemon->paused[pauser] = paused;
	if (daemon->paused[CW_PAUSED_BY_COMMAND] || daemon->paused[CW_PAUSED_BY_ANNOTATION])
		cw_log_info("paused: nothing will be written");
	else
		cw_log_info("resumed");
	spread_mode(daemon);
	/* A retry announces the decisions that were made during the pause. */
	if (cw_daemon_is_ready(daemon) && cw_daemon_may_write(daemon))
		(void)cw_emit(&daemon->sink, &(struct cw_request){ .type = CW_REQUEST_RETRY },
			      NULL);
	if (r < 0)
		return cw_fail(error, r, "done, but a restart will undo it: cannot %s %s/%s: %s",
			       paused ? "write" : "remove", daemon->settings->state_dir, file,
			       strerror(-r));
	return 0;
}

void cw_daemon_set_kubelet_unreadable(void *context, bool is_unreadable)
{
	struct cw_daemon *daemon = context;

	daemon->kubelet_is_unreadable = is_unreadable;
	if (!is_unreadable)
		cw_log_info("kubelet's checkpoint can be read again");
	spread_mode(daemon);
}

void cw_daemon_fail(struct cw_daemon *daemon, int code, const struct cw_error *cause)
{
	daemon->failure = code;
	daemon->failure_cause = *cause;
	spread_mode(daemon);
	(void)event_base_loopexit(daemon->base, NULL);
}
