#include "source/kubelet_state.h"

#include <string.h>

#include "base/events.h"
#include "base/log.h"
#include "kube/kubelet_checkpoint.h"

struct cw_kubelet_state {
	struct cw_kubelet_state_config config;
	struct cw_kubelet_checkpoint checkpoint; /* the last one whose policy was static */
	struct cw_file_stamp stamp;
	bool has_read;
	bool holding;
	bool is_unreadable;
	struct event *change_event;
	struct event *period_timer;
};

static int emit_decisions(struct cw_kubelet_state *state)
{
	const struct cw_kubelet_decisions decisions = {
		.shared = state->checkpoint.shared,
		.assignments = state->checkpoint.assignments,
		.count = state->checkpoint.count,
		.stamp = state->stamp,
	};

	return cw_emit(&state->config.sink,
		       &(struct cw_request){ CW_REQUEST_FOLLOW, .decisions = &decisions }, NULL);
}

/* Kubelet goes on deciding while its file is unreadable, so stop enforcing the old decisions. */
static void set_unreadable(struct cw_kubelet_state *state, bool is_unreadable)
{
	if (CW_TAKE(state->is_unreadable, is_unreadable) != is_unreadable)
		state->config.on_unreadable(state->config.context, is_unreadable);
}

static int refresh(struct cw_kubelet_state *state, struct cw_error *error)
{
	CW_AUTO(cw_kubelet_checkpoint_clear) struct cw_kubelet_checkpoint next = { 0 };
	struct cw_file_stamp stamp = cw_kubelet_updates_take(state->config.updates);
	bool is_unreadable;
	int r;

	if (state->has_read && cw_file_stamp_equal(&stamp, &state->stamp))
		return 0;
	r = cw_kubelet_checkpoint_read(state->config.updates->kubelet->checkpoint, &next, error);
	/* The stamp stays old, so the old decisions are not enforced and the read is retried. */
	if (cw_is_shortage(r))
		return r;
	state->stamp = stamp;
	is_unreadable = r < 0 && r != -ENOENT;
	if (r == 0 && next.policy != CW_CPU_POLICY_STATIC)
		r = cw_fail(error, -ENODATA, "kubelet's CPU manager policy is not static");

	if (state->config.on_static) {
		state->has_read = true;
		if (r == 0)
			state->config.on_static(state->config.context);
		if (!CW_TAKE(state->is_unreadable, is_unreadable) && is_unreadable)
			cw_log_warning("%s; make sure that kubelet's policy is still none",
				       error->message);
		return 0;
	}
	if (r < 0 && !state->has_read)
		return r;
	if (is_unreadable && !state->is_unreadable)
		cw_log_warning("%s; writing nothing until it can be read", error->message);
	if (is_unreadable || r == 0)
		set_unreadable(state, is_unreadable);
	/* The enforcer gets no new stamp, so it treats a difference as an update, not as drift. */
	if (state->is_unreadable)
		return 0;
	/* Holding the last decisions keeps containers in place while the node changes allocator. */
	if (r == 0)
		next = CW_TAKE(state->checkpoint, next);
	else if (!state->holding)
		cw_log_warning("%s; holding its last decisions, and new containers will share",
			       error->message);
	state->holding = r < 0;
	state->has_read = true;
	return emit_decisions(state);
}

void cw_kubelet_state_refresh(struct cw_kubelet_state *state)
{
	(void)refresh(state, &(struct cw_error){ "" });
}

bool cw_kubelet_state_is_holding(const struct cw_kubelet_state *state)
{
	return state && state->holding;
}

void cw_kubelet_state_forget_pod(struct cw_kubelet_state *state, const char *pod_uid)
{
	struct cw_kubelet_checkpoint *held;
	size_t kept = 0;

	if (!cw_kubelet_state_is_holding(state))
		return;
	held = &state->checkpoint;
	for (size_t i = 0; i < held->count; i++)
		if (strcmp(held->assignments[i].pod_uid, pod_uid) == 0)
			held->shared = cw_cpuset_or(&held->shared, &held->assignments[i].cpus);
		else
			held->assignments[kept++] = held->assignments[i];
	if (CW_TAKE(held->count, kept) != kept)
		(void)emit_decisions(state);
}

static CW_CALLBACK(on_change, state)
{
	struct cw_error error;

	if (refresh(state, &error) < 0)
		cw_log_warning("%s", error.message);
}

int cw_kubelet_state_new(struct event_base *base, const struct cw_kubelet_state_config *config,
			 struct cw_kubelet_state **result, struct cw_error *error)
{
	CW_AUTO(cw_kubelet_state_free) struct cw_kubelet_state *state = calloc(1, sizeof(*state));
	int inotify_fd = config->updates->inotify_fd, r;

	if (!state)
		return cw_fail_oom(error);
	state->config = *config;
	if (inotify_fd >= 0)
		state->change_event = cw_event_on_readable(base, inotify_fd, on_change, state);
	else
		cw_log_warning("cannot watch kubelet's checkpoint (%s), so it is read each period; "
			       "raise fs.inotify.max_user_instances",
			       strerror(-inotify_fd));
	state->period_timer = cw_event_every(base, config->period_ns, on_change, state);
	if (!state->period_timer || (inotify_fd >= 0 && !state->change_event))
		return cw_fail_oom(error);
	r = refresh(state, error);
	if (r < 0)
		return r;
	*result = CW_TAKE_PTR(state);
	return 0;
}

void cw_kubelet_state_free(struct cw_kubelet_state **state)
{
	if (!*state)
		return;
	cw_event_free(&(*state)->change_event);
	cw_event_free(&(*state)->period_timer);
	cw_kubelet_checkpoint_clear(&(*state)->checkpoint);
	cw_free(state);
}
