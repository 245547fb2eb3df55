#include "daemon/new_cgroups.h"

#include "base/clock.h"
#include "base/events.h"
#include "daemon/commit.h"

/* systemd writes a cpuset just after making it, and may erase ours: so there is a second pass. */
#define SECOND_PASS_NS (100 * CW_MILLISECOND)

static bool is_beside_pin(const struct cw_pins *pins, const char *path)
{
	CW_AUTO_FREE const char **paths = pins ? cw_pins_cgroups(pins) : NULL;
	char parent[CW_CGROUP_PATH_SIZE];

	(void)cw_text_copy(parent, sizeof(parent), path);
	(void)cw_cgroup_path_ascend(parent);
	for (const char **pinned = paths; pinned && *pinned; pinned++)
		if (cw_cgroup_path_is_within(*pinned, parent) &&
		    !cw_cgroup_path_is_within(path, *pinned))
			return true;
	return false;
}

static CW_CALLBACK(shield, context)
{
	struct cw_daemon *daemon = context;

	if (CW_TAKE(daemon->new_cgroups.has_any, false))
		(void)event_add(daemon->new_cgroups.timer, CW_TIMEVAL(SECOND_PASS_NS));
	cw_daemon_spread_pools(daemon);
}

static void take_event(const struct cw_cgroup_event *event, void *context)
{
	struct cw_daemon *daemon = context;

	if (event->type != CW_CGROUP_MADE)
		return;
	cw_overrides_note_cgroup(daemon->overrides, event->path);
	if (!is_beside_pin(daemon->pins, event->path))
		return;
	daemon->new_cgroups.has_any = true;
	/* In a storm of them there is one pass for each interval. */
	if (!evtimer_pending(daemon->new_cgroups.timer, NULL))
		event_active(daemon->new_cgroups.timer, EV_TIMEOUT, 0);
}

int cw_daemon_watch_new_cgroups(struct cw_daemon *daemon)
{
	struct cw_new_cgroups *new_cgroups = &daemon->new_cgroups;

	new_cgroups->timer = evtimer_new(daemon->base, shield, daemon);
	if (!new_cgroups->timer)
		return -ENOMEM;
	new_cgroups->listener = (struct cw_cgroup_listener){ take_event, .context = daemon };
	cw_cgroup_events_listen(daemon->cgroup_events, &new_cgroups->listener);
	return 0;
}
