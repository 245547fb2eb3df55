#include "report/incident_log.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "report/incident.h"

#define LOG_BURST 100
#define LOG_INTERVAL_NS (100 * CW_MILLISECOND)
/*
 * The journal stamps a line with the time of writing, so a line this late gives the event's time.
 */
#define LATE_NS (100 * CW_MILLISECOND)

bool cw_incident_log(struct cw_incident_log *log, const json_t *event, uint64_t age_ns)
{
	char line[PIPE_BUF];
	size_t length;

	if (!cw_rate_allows(&log->rate, cw_now(), LOG_INTERVAL_NS, LOG_BURST)) {
		log->suppressed++;
		return false;
	}
	length = strlen(cw_event_line(event, line, sizeof(line)));
	if (age_ns >= LATE_NS)
		snprintf(line + length, sizeof(line) - length, " (at %s)",
			 cw_json_text(event, "time"));
	cw_log_record(event, line);
	return true;
}

void cw_incident_log_flush(struct cw_incident_log *log)
{
	if (log->suppressed)
		cw_log_warning("%" PRIu64 " incidents came too fast to log; the metrics count them",
			       CW_TAKE(log->suppressed, 0));
}
