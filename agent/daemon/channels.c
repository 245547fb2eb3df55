#include "daemon/channels.h"

#include <inttypes.h>

#include "base/log.h"

void cw_channels_post(struct cw_channels *channels, const struct cw_incident *incident)
{
	if (write(channels->pipes[CW_CHANNEL_INCIDENTS][1], incident, sizeof(*incident)) < 0)
		channels->dropped++;
}

void cw_channels_log_dropped(struct cw_channels *channels)
{
	uint64_t dropped = channels->dropped;
	uint64_t more = dropped - CW_TAKE(channels->dropped_logged, dropped);

	if (more)
		cw_log_warning("%" PRIu64
			       " incidents came too fast to keep; the metrics count them",
			       more);
}
