#include "daemon/host_watch.h"

#include <string.h>

#include "base/events.h"
#include "cgroup/cgroup.h"
#include "daemon/commit.h"

/* In a storm there is one pass for each interval, after a burst. */
#define PASS_INTERVAL_NS (100 * CW_MILLISECOND)
#define PASS_BURST 32

/*
 * A new cgroup gets a second pass, because its manager may enable the controller or erase our
 * cpuset without an event.
 */
static CW_CALLBACK(shield, context)
{
	struct cw_daemon *daemon = context;

	if (CW_TAKE(daemon->host_watch.has_new_cgroups, false))
		(void)event_add(daemon->host_watch.timer, CW_TIMEVAL(PASS_INTERVAL_NS));
	cw_daemon_shield_host(daemon);
}

static void shield_soon(struct cw_host_watch *watch)
{
	if (cw_rate_allows(&watch->rate, cw_now(), PASS_INTERVAL_NS, PASS_BURST))
		event_active(watch->timer, EV_TIMEOUT, 0);
	else if (!evtimer_pending(watch->timer, NULL))
		(void)event_add(watch->timer, CW_TIMEVAL(PASS_INTERVAL_NS));
}

static CW_CALLBACK(on_written, context)
{
	struct cw_host_watch *watch = context;

	if (cw_shield_watch_take(&watch->files))
		shield_soon(watch);
}

/* Whether the shield leaves the cgroup's parent wide. Otherwise the parent already confines it. */
static bool has_wide_parent(const struct cw_daemon *daemon, const char *const *pinned,
			    const char *path)
{
	char parent[CW_CGROUP_PATH_SIZE];

	(void)cw_text_copy(parent, sizeof(parent), path);
	(void)cw_cgroup_path_ascend(parent);
	for (; pinned && *pinned; pinned++)
		if (cw_cgroup_path_is_within(*pinned, parent))
			return true;
	return strcmp(parent, "/") == 0 || cw_trees_lie_below(&daemon->settings->trees, parent);
}

static void take_event(const struct cw_cgroup_event *event, void *context)
{
	struct cw_daemon *daemon = context;
	CW_AUTO_FREE const char **pinned = NULL;

	/* A transient unit's choices end with it. */
	if (event->type == CW_CGROUP_REMOVED && daemon->survey.units.choices.count)
		cw_unit_choices_note_cgroup(&daemon->survey.units, event->path);
	if (event->type != CW_CGROUP_MADE ||
	    cw_trees_contain(&daemon->settings->trees, event->path) ||
	    cw_cgroup_is_rootless(event->path))
		return;
	pinned = daemon->pins ? cw_pins_cgroups(daemon->pins) : NULL;
	cw_survey_note_cgroup(&daemon->survey, event->path);
	if (cw_cpuset_is_empty(&daemon->survey.exclusive) ||
	    cw_cgroup_path_is_within_any(event->path, pinned) ||
	    !has_wide_parent(daemon, pinned, event->path))
		return;
	daemon->host_watch.has_new_cgroups = true;
	shield_soon(&daemon->host_watch);
}

static void on_missed(void *daemon)
{
	shield_soon(&((struct cw_daemon *)daemon)->host_watch);
}

int cw_daemon_watch_host(struct cw_daemon *daemon)
{
	struct cw_host_watch *watch = &daemon->host_watch;

	watch->timer = evtimer_new(daemon->base, shield, daemon);
	if (!watch->timer)
		return -ENOMEM;
	watch->listener = (struct cw_cgroup_listener){ take_event, on_missed, .context = daemon };
	cw_cgroup_events_listen(daemon->cgroup_events, &watch->listener);

	/*
	 * On v1 systemd leaves cpusets alone. If the watch cannot start, the enforcer has logged
	 * why.
	 */
	if (!cw_shields_cover_host(&daemon->shields) || !daemon->settings->watch_writes ||
	    !cw_hierarchy_is_v2(&daemon->hierarchy) ||
	    cw_write_watch_start(&watch->files.writes, &(struct cw_error){ "" }) < 0)
		return 0;
	daemon->shields.site.watch = &watch->files;
	watch->written =
		cw_event_on_readable(daemon->base, watch->files.writes.fd, on_written, watch);
	return watch->written ? 0 : -ENOMEM;
}

void cw_host_watch_stop(struct cw_host_watch *watch)
{
	cw_event_free(&watch->written);
	cw_event_free(&watch->timer);
	cw_shield_watch_stop(&watch->files);
}
