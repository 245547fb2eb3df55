#include "daemon/relay.h"

#include <fcntl.h>
#include <string.h>

#include "base/events.h"
#include "base/log.h"
#include "daemon/reports.h"
#include "daemon/systemd_sync.h"

/* Room for 512 incidents, at a page each. */
#define INCIDENT_PIPE_SIZE (2 * 1024 * 1024)

static ssize_t take(const struct cw_daemon *daemon, enum cw_channel channel, void *data,
		    size_t size)
{
	return read(daemon->channels.pipes[channel][0], data, size);
}

/* These two return whether there was anything. */
static bool relay_log(struct cw_daemon *daemon)
{
	/* Whatever is in the pipe fits, so no line is cut. */
	char lines[64 * 1024];
	ssize_t size = take(daemon, CW_CHANNEL_LOG, lines, sizeof(lines));

	if (size > 0)
		cw_log_relay(lines, (size_t)size);
	return size > 0;
}

static bool relay_incident(struct cw_daemon *daemon)
{
	struct cw_incident incident;

	if (take(daemon, CW_CHANNEL_INCIDENTS, &incident, sizeof(incident)) != sizeof(incident))
		return false;
	cw_daemon_report(daemon, &incident);
	return true;
}

void cw_daemon_drain_channels(struct cw_daemon *daemon)
{
	/* Bounded, since the enforcer may fill the pipes as fast as we drain them. */
	for (int left = INCIDENT_PIPE_SIZE / PIPE_BUF; left > 0; left--)
		if (!relay_log(daemon) && !relay_incident(daemon))
			break;
}

static CW_CALLBACK(on_log, daemon)
{
	(void)relay_log(daemon);
}

static CW_CALLBACK(on_incident, daemon)
{
	(void)relay_incident(daemon);
}

static CW_CALLBACK(on_rewrites, context)
{
	struct cw_daemon *daemon = context;
	uint64_t ids[64];
	ssize_t size = take(daemon, CW_CHANNEL_REWRITES, ids, sizeof(ids));

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(ids[0]); i++) {
		cw_systemd_sync_doubt(daemon->systemd, ids[i]);
		if (daemon->pins)
			cw_pins_doubt(daemon->pins, ids[i]);
	}
}

static CW_CALLBACK(on_scan_wanted, context)
{
	struct cw_daemon *daemon = context;
	char wishes[64 * 1024];
	struct cw_error error;
	int r;

	/* One scan serves all the pending requests. */
	(void)take(daemon, CW_CHANNEL_SCAN, wishes, sizeof(wishes));
	r = cw_enforcer_scan(daemon->enforcer);
	if (r >= 0)
		return;
	cw_error_format(&error, "cannot scan the tasks: %s", strerror(-r));
	cw_log_warning("%s; will try again", error.message);
}

int cw_daemon_open_channels(struct cw_daemon *daemon, struct cw_error *error)
{
	static const event_callback_fn readers[CW_CHANNEL_COUNT] = {
		[CW_CHANNEL_LOG] = on_log,
		[CW_CHANNEL_INCIDENTS] = on_incident,
		[CW_CHANNEL_REWRITES] = on_rewrites,
		[CW_CHANNEL_SCAN] = on_scan_wanted,
	};
	struct cw_channels *channels = &daemon->channels;

	for (int i = 0; i < CW_CHANNEL_COUNT; i++) {
		if (pipe2(channels->pipes[i], O_CLOEXEC | O_NONBLOCK) < 0)
			return cw_fail(error, cw_errno(), "cannot make a pipe: %m");
		channels->count++;
		channels->events[i] = cw_event_on_readable(daemon->base, channels->pipes[i][0],
							   readers[i], daemon);
		if (!channels->events[i])
			return cw_fail_oom(error);
	}
	/* Exceeding fs.pipe-max-size, by default half of this size, needs CAP_SYS_RESOURCE. */
	for (int size = INCIDENT_PIPE_SIZE; size > PIPE_BUF; size /= 2)
		if (fcntl(channels->pipes[CW_CHANNEL_INCIDENTS][1], F_SETPIPE_SZ, size) >= 0)
			break;
	return 0;
}

void cw_daemon_close_channels(struct cw_daemon *daemon)
{
	struct cw_channels *channels = &daemon->channels;

	if (channels->count == CW_CHANNEL_COUNT)
		cw_daemon_drain_channels(daemon);
	for (int i = 0; i < channels->count; i++) {
		cw_event_free(&channels->events[i]);
		cw_close(&channels->pipes[i][0]);
		cw_close(&channels->pipes[i][1]);
	}
	channels->count = 0;
}
