/* Carries events to the loop, and keeps on disk what they change. */
#include <fcntl.h>
#include <string.h>

#include "base/events.h"
#include "base/log.h"
#include "daemon/state.h"
#include "kernel/process.h"

#define SAVE_RETRY_NS CW_SECOND

static const char *const pause_files[CW_PAUSER_COUNT] = { CW_PAUSE_FILE, CW_ANNOTATION_PAUSE_FILE };

bool cw_agent_may_write(const struct cw_agent *agent)
{
	return !agent->settings.observe && !agent->paused[CW_PAUSED_BY_COMMAND] &&
	       !agent->paused[CW_PAUSED_BY_ANNOTATION];
}

static void save(struct cw_agent *agent)
{
	int r = cw_checkpoint_save(agent->state_fd, &agent->saved);

	if (r < 0 && !agent->unsaved)
		cw_log_warning("cannot save %s/" CW_CHECKPOINT_FILE ": %s; will keep trying",
			       agent->settings.state_dir, strerror(-r));
	agent->unsaved = r < 0;
	agent->checkpoint_errors += r < 0;
	if (r < 0)
		(void)event_add(agent->save_timer, CW_TIMEVAL(SAVE_RETRY_NS));
}

static CW_CALLBACK(save_again, agent)
{
	save(agent);
}

static bool same_assignment(const struct cw_assignment *a, const struct cw_assignment *b)
{
	return a->kind == b->kind && cw_cpuset_equal(&a->cpus, &b->cpus) &&
	       cw_cpuset_equal(&a->promised, &b->promised) && strcmp(a->pod_uid, b->pod_uid) == 0 &&
	       strcmp(a->container, b->container) == 0;
}

/* Returns whether the ledger had changed. */
static bool copy_ledger(struct cw_agent *agent)
{
	size_t count, same = 0;
	const struct cw_assignment *now = cw_ledger_assignments(agent->ledger, &count);
	struct cw_assignment *copy;

	while (same < count && same < agent->saved.count &&
	       same_assignment(&now[same], &agent->saved.assignments[same]))
		same++;
	if (agent->saved.assignments && same == count && count == agent->saved.count)
		return false;
	copy = reallocarray(agent->saved.assignments, count + 1, sizeof(*copy));
	if (!copy)
		return false;
	for (size_t i = 0; i < count; i++)
		copy[i] = now[i];
	agent->saved = (struct cw_checkpoint){ copy, count };
	return true;
}

static void restore_assignments(struct cw_agent *agent, const struct cw_checkpoint *checkpoint)
{
	const char *copy = NULL;
	struct cw_error error;

	for (size_t i = 0; i < checkpoint->count; i++) {
		const struct cw_assignment *each = &checkpoint->assignments[i];
		struct cw_assignment online = *each;

		/* It keeps what it can, and gets others for the CPUs that have gone offline. */
		if (cw_ledger_restore(agent->ledger,
				      cw_ledger_trim(agent->ledger, &online) ? &online : each,
				      &error) == 0)
			continue;
		copy = copy ?: cw_checkpoint_keep_copy(agent->state_fd);
		cw_log_warning("container %s of pod %s cannot keep CPUs %s: %s; it will be placed "
			       "anew, and the old checkpoint is kept as %s",
			       each->container, each->pod_uid, CW_CPULIST(&each->cpus),
			       error.message, copy);
	}
}

int cw_agent_restore(struct cw_agent *agent, struct cw_error *error)
{
	CW_AUTO(cw_checkpoint_clear) struct cw_checkpoint checkpoint = { 0 };
	const char *directory = agent->settings.state_dir;
	int r = cw_checkpoint_load(agent->state_fd, &checkpoint, error);

	if (r == -EBADMSG)
		cw_log_warning("%s/" CW_CHECKPOINT_FILE
			       " is damaged (%s); it is kept as %s, and the "
			       "ledger is rebuilt from what is running",
			       directory, error->message, cw_checkpoint_keep_copy(agent->state_fd));
	else if (r < 0 && r != -ENOENT)
		return cw_fail(error, r, "cannot use %s/" CW_CHECKPOINT_FILE ": %s", directory,
			       error->message);
	if (!agent->settings.follows_kubelet)
		restore_assignments(agent, &checkpoint);

	for (int pauser = 0; pauser < CW_PAUSER_COUNT; pauser++)
		agent->paused[pauser] =
			faccessat(agent->state_fd, pause_files[pauser], F_OK, 0) == 0;
	agent->save_timer = evtimer_new(agent->base, save_again, agent);
	return agent->save_timer ? 0 : cw_fail_oom(error);
}

/* Again after each change of pools: before Linux 6.2, a write to our own cpuset undoes it. */
static void stay_on_reserved_cpus(void *context)
{
	const struct cw_agent *agent = context;
	struct cw_cpuset reserved = cw_ledger_reserved(agent->ledger);

	/* This fails with no reservation, and in a pod that kubelet keeps off those CPUs. */
	(void)cw_thread_set_affinity(0, &reserved);
}

void cw_agent_keep_to_reserved_cpus(struct cw_agent *agent)
{
	cw_loop_call(agent->loop, stay_on_reserved_cpus, agent);
	stay_on_reserved_cpus(agent);
}

struct delivery {
	struct cw_enforcer *enforcer;
	const struct cw_event *event;
	struct cw_answer *answer;
	int result;
	struct cw_cpuset exclusive; /* afterwards */
};

static void deliver(void *context)
{
	struct delivery *delivery = context;

	delivery->result =
		cw_enforcer_handle(delivery->enforcer, delivery->event, delivery->answer);
	delivery->exclusive = cw_enforcer_exclusive(delivery->enforcer);
}

int cw_agent_handle_event(void *context, const struct cw_event *event, struct cw_answer *answer)
{
	struct cw_agent *agent = context;
	struct delivery delivery = { .enforcer = agent->enforcer,
				     .event = event,
				     .answer = answer };
	bool changed;

	if (event->container)
		cw_agent_follow_hotplug(agent);
	cw_loop_call(agent->loop, deliver, &delivery);
	agent->synced |= event->type == CW_EVENT_SYNCED;
	if (!agent->synced)
		return delivery.result;

	changed = copy_ledger(agent);
	/* What an observer would have done is no promise. */
	if (changed && !agent->settings.observe)
		save(agent);
	changed |= event->type == CW_EVENT_FOLLOW || event->type == CW_EVENT_TOPOLOGY ||
		   event->type == CW_EVENT_RESUME;
	if (changed) {
		agent->exclusive = delivery.exclusive;
		cw_agent_keep_to_reserved_cpus(agent);
		/* Before the answer, so that the host has left when the new owner starts. */
		cw_agent_update_shields(agent);
	}
	cw_cluster_after_event(agent->cluster, changed);
	return delivery.result;
}

int cw_agent_set_paused(struct cw_agent *agent, enum cw_pauser pauser, bool paused,
			struct cw_error *error)
{
	const char *file = pause_files[pauser];
	int r = 0;

	if (agent->paused[pauser] == paused)
		return 0;
	if (paused)
		r = cw_file_replace(agent->state_fd, file, "", 0);
	else if (unlinkat(agent->state_fd, file, 0) < 0 && errno != ENOENT)
		r = cw_errno();

	/* Whoever asks for a pause needs it now, even if it cannot be made to last. */
	agent->paused[pauser] = paused;
	paused = agent->paused[CW_PAUSED_BY_COMMAND] || agent->paused[CW_PAUSED_BY_ANNOTATION];
	cw_log_info("%s", paused ? "paused: nothing will be written" : "resumed");
	(void)cw_emit(&agent->sink,
		      &(struct cw_event){ .type = paused ? CW_EVENT_PAUSE : CW_EVENT_RESUME },
		      NULL);
	if (r < 0)
		return cw_fail(error, r, "done, but a restart will undo it: %s/%s: %s",
			       agent->settings.state_dir, file, strerror(-r));
	return 0;
}

struct photograph {
	const struct cw_enforcer *enforcer;
	struct cw_snapshot *snapshot;
};

static void take(void *context)
{
	struct photograph *photograph = context;

	photograph->snapshot = cw_enforcer_snapshot(photograph->enforcer);
}

struct cw_snapshot *cw_agent_snapshot(struct cw_agent *agent)
{
	struct photograph photograph = { .enforcer = agent->enforcer };

	cw_loop_call(agent->loop, take, &photograph);
	return photograph.snapshot;
}

struct cw_snapshot *cw_agent_settled_snapshot(struct cw_agent *agent)
{
	cw_meters_settle(cw_bpf_meters(agent->bpf));
	return cw_agent_snapshot(agent);
}
