#include "base/listener.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/events.h"
#include "base/log.h"

#define PAUSE_NS (100 * CW_MILLISECOND)
#define LOG_INTERVAL_NS (60 * CW_SECOND)

static CW_CALLBACK(resume, listener)
{
	(void)evconnlistener_enable(listener);
}

static void on_failure(struct evconnlistener *listener, CW_UNUSED void *context)
{
	static struct cw_rate log_rate;
	struct cw_error error;

	cw_error_format(&error, "clients must wait, as none can be accepted: %m");
	if (cw_rate_allows(&log_rate, cw_now(), LOG_INTERVAL_NS, 1))
		cw_log_warning("%s", error.message);
	if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume, listener,
			    CW_TIMEVAL(PAUSE_NS)) == 0)
		(void)evconnlistener_disable(listener);
}

void cw_listener_pause_on_failure(struct evconnlistener *listener)
{
	evconnlistener_set_error_cb(listener, on_failure);
}
