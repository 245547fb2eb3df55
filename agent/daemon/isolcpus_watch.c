#include "daemon/isolcpus_watch.h"

#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "cgroup/cgroup.h"
#include "daemon/state.h"
#include "kernel/isolcpus.h"

/* By then a manager has started a task in the cgroup that it created. */
#define START_NS (250 * CW_MILLISECOND)
#define NEW_CGROUP_LIMIT 1024

static void follow(struct cw_daemon *daemon, const char *cgroup)
{
	CW_AUTO_FREE const char **pinned = daemon->pins ? cw_pins_cgroups(daemon->pins) : NULL;

	if (!cw_daemon_may_write(daemon) || cw_cgroup_path_is_within_any(cgroup, pinned))
		return;
	cw_choices_foreach(choice, &daemon->survey.units.choices)
		if (choice->stops_start && strcmp(choice->cgroup, cgroup) == 0)
			return;
	cw_isolcpus_follow_host(&daemon->hierarchy, cgroup, &daemon->orders.exclusive);
}

/* A task that is cloned into its cgroup causes no CW_CGROUP_ENTERED, so check new cgroups too. */
static CW_CALLBACK(follow_new_cgroups, context)
{
	struct cw_daemon *daemon = context;
	struct cw_isolcpus_watch *watch = &daemon->isolcpus_watch;
	const char *cgroup;
	json_t *made;
	void *next;

	json_object_foreach_safe(watch->new_cgroups, next, cgroup, made) {
		uint64_t age = cw_now() - (uint64_t)json_integer_value(made);

		if (age < START_NS) {
			(void)event_add(watch->timer, CW_TIMEVAL(START_NS - age));
			return;
		}
		follow(daemon, cgroup);
		(void)json_object_del(watch->new_cgroups, cgroup);
	}
}

static void take_event(const struct cw_cgroup_event *event, void *context)
{
	struct cw_daemon *daemon = context;
	struct cw_isolcpus_watch *watch = &daemon->isolcpus_watch;

	if (cw_trees_contain(&daemon->settings->trees, event->path) ||
	    cw_cgroup_is_rootless(event->path))
		return;
	if (event->type == CW_CGROUP_ENTERED) {
		follow(daemon, event->path);
	} else if (event->type == CW_CGROUP_MADE &&
		   json_object_size(watch->new_cgroups) < NEW_CGROUP_LIMIT) {
		(void)json_object_del(watch->new_cgroups, event->path);
		(void)json_object_set_new_nocheck(watch->new_cgroups, event->path,
						  json_integer((json_int_t)cw_now()));
		if (!evtimer_pending(watch->timer, NULL))
			(void)event_add(watch->timer, CW_TIMEVAL(START_NS));
	}
}

int cw_daemon_watch_isolcpus(struct cw_daemon *daemon)
{
	struct cw_isolcpus_watch *watch = &daemon->isolcpus_watch;

	if (!cw_isolcpus_is_set())
		return 0;
	watch->timer = evtimer_new(daemon->base, follow_new_cgroups, daemon);
	watch->new_cgroups = json_object();
	if (!watch->timer || !watch->new_cgroups)
		return -ENOMEM;
	watch->listener = (struct cw_cgroup_listener){ take_event, .context = daemon };
	cw_cgroup_events_listen(daemon->cgroup_events, &watch->listener);
	return 0;
}

void cw_isolcpus_watch_stop(struct cw_isolcpus_watch *watch)
{
	cw_event_free(&watch->timer);
	json_decref(CW_TAKE_PTR(watch->new_cgroups));
}
