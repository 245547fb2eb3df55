#include "source/kubelet_state.h"

#include <string.h>
#include <sys/inotify.h>

#include "base/events.h"
#include "base/log.h"

struct cw_follower {
	struct cw_follower_config config;
	/* The enforcer reads one while the other is filled. */
	struct cw_followed versions[2];
	int current;
	bool has_decision;
	bool holding;
	int inotify_fd;
	struct event *change_event;
	struct event *period_timer;
};

static int copy_checkpoint(const struct cw_kubelet_checkpoint *from,
			   struct cw_kubelet_checkpoint *to)
{
	struct cw_assignment *assignments = calloc(from->count + 1, sizeof(*assignments));

	if (!assignments)
		return -ENOMEM;
	for (size_t i = 0; i < from->count; i++)
		assignments[i] = from->assignments[i];
	cw_kubelet_checkpoint_clear(to);
	*to = *from;
	to->assignments = assignments;
	return 0;
}

static int refresh(struct cw_follower *follower, struct cw_error *error)
{
	const struct cw_followed *last = &follower->versions[follower->current];
	struct cw_followed *next = &follower->versions[!follower->current];
	const char *path = follower->config.kubelet->checkpoint;
	int r;

	if (follower->has_decision && !cw_file_has_changed(path, &last->stamp))
		return 0;
	cw_kubelet_checkpoint_clear(&next->checkpoint);
	next->path = path;
	next->stamp = cw_file_stamp(path);
	r = cw_kubelet_checkpoint_read(path, &next->checkpoint, error);
	if (r == 0 && next->checkpoint.policy != CW_CPU_POLICY_STATIC)
		r = cw_fail(error, -ENODATA, "kubelet's CPU manager policy is not static");

	if (follower->config.on_static) {
		if (r == 0)
			follower->config.on_static(follower->config.context);
	} else if (r < 0) {
		/* This is what keeps containers in place while a node changes allocator. */
		if (!follower->has_decision ||
		    copy_checkpoint(&last->checkpoint, &next->checkpoint) < 0)
			return r;
		if (!follower->holding)
			cw_log_warning(
				"%s; holding its last decisions, and new containers will share",
				error->message);
	}
	follower->holding = r < 0;
	follower->has_decision = true;
	follower->current = !follower->current;
	if (follower->config.on_static)
		return 0;
	return cw_emit(&follower->config.sink,
		       &(struct cw_event){ CW_EVENT_FOLLOW, .followed = next }, NULL);
}

void cw_follower_refresh(struct cw_follower *follower)
{
	(void)refresh(follower, &(struct cw_error){ "" });
}

static CW_CALLBACK(on_change, context)
{
	struct cw_follower *follower = context;
	char events[4096];

	while (read(follower->inotify_fd, events, sizeof(events)) > 0)
		continue;
	/* The directory may not have been there before. */
	(void)inotify_add_watch(follower->inotify_fd, follower->config.kubelet->directory,
				IN_MOVED_TO | IN_CLOSE_WRITE | IN_DELETE);
	cw_follower_refresh(follower);
}

int cw_follower_new(struct event_base *base, const struct cw_follower_config *config,
		    struct cw_follower **result, struct cw_error *error)
{
	CW_AUTO(cw_follower_free) struct cw_follower *follower = calloc(1, sizeof(*follower));
	int r;

	if (!follower)
		return cw_fail_oom(error);
	follower->config = *config;
	follower->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	if (follower->inotify_fd >= 0)
		follower->change_event =
			cw_event_on_readable(base, follower->inotify_fd, on_change, follower);
	if (!follower->change_event)
		cw_log_warning("cannot watch kubelet's checkpoint (%s), so it is read each period; "
			       "raise fs.inotify.max_user_instances",
			       strerror(errno));
	follower->period_timer = cw_event_every(base, config->period_ns, on_change, follower);
	if (!follower->period_timer)
		return cw_fail_oom(error);
	on_change(-1, 0, follower);
	r = follower->has_decision ? 0 : refresh(follower, error);
	if (r < 0)
		return r;
	*result = CW_TAKE_PTR(follower);
	return 0;
}

void cw_follower_free(struct cw_follower **follower)
{
	if (!*follower)
		return;
	cw_event_free(&(*follower)->change_event);
	cw_event_free(&(*follower)->period_timer);
	cw_close(&(*follower)->inotify_fd);
	cw_kubelet_checkpoint_clear(&(*follower)->versions[0].checkpoint);
	cw_kubelet_checkpoint_clear(&(*follower)->versions[1].checkpoint);
	cw_free(follower);
}
