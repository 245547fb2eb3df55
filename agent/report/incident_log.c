#include "report/incident_log.h"

#include <inttypes.h>
#include <limits.h>

#include "base/log.h"
#include "report/incident.h"

#define LOG_BURST 100
#define LOG_INTERVAL_NS (100 * CW_MILLISECOND)

bool cw_incident_log(struct cw_incident_log *log, const json_t *event)
{
	char line[PIPE_BUF];

	if (!cw_rate_allows(&log->rate, cw_now(), LOG_INTERVAL_NS, LOG_BURST)) {
		log->suppressed++;
		return false;
	}
	cw_log_record(event, cw_event_line(event, line, sizeof(line)));
	return true;
}

void cw_incident_log_flush(struct cw_incident_log *log)
{
	if (log->suppressed)
		cw_log_warning("%" PRIu64 " incidents came too fast to log; the metrics count them",
			       CW_TAKE(log->suppressed, 0));
}
