#include "cli/top/feed.h"

#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "daemon/control.h"
#include "kernel/hwloc.h"

/* An agent that takes longer is shown as away. */
#define PATIENCE_NS (2 * CW_SECOND)

/* The thread's alone, until `done` is readable. */
struct cw_top_question {
	pthread_t thread;
	const char *socket;
	int done;
	uint64_t asked_ns, answered_ns;
	json_t *status, *events;
	struct cw_error error;
};

static void *ask(void *context)
{
	json_auto_t *status = json_pack("{ss}", "command", "status");
	json_auto_t *events = json_pack("{ss si}", "command", "events", "last", CW_TOP_MAX_EVENTS);
	struct cw_top_question *question = context;

	if (cw_control_ask(question->socket, status, &question->status, &question->error) == 0) {
		question->answered_ns = cw_now();
		/* An older agent refuses this one. */
		(void)cw_control_ask(question->socket, events, &question->events, &question->error);
	}
	(void)eventfd_write(question->done, 1);
	return NULL;
}

static int start_question(struct cw_top_watch *watch, struct cw_error *error)
{
	CW_AUTO_FREE struct cw_top_question *question = calloc(1, sizeof(*question));
	CW_AUTO_CLOSE int done = eventfd(0, EFD_CLOEXEC);
	int r;

	if (!question || done < 0)
		return cw_fail(error, cw_errno(), "cannot ask the agent: %m");
	question->socket = watch->socket;
	question->done = done;
	question->asked_ns = cw_now();
	r = pthread_create(&question->thread, NULL, ask, question);
	if (r)
		return cw_fail(error, -r, "cannot start a thread: %s", strerror(r));
	(void)CW_TAKE_FD(done);
	watch->question = CW_TAKE_PTR(question);
	watch->due_ns = watch->question->asked_ns + MAX(watch->interval_ns, PATIENCE_NS);
	return 0;
}

static void clear_sample(struct cw_top_sample *sample)
{
	json_decref(CW_TAKE_PTR(sample->status));
	json_decref(CW_TAKE_PTR(sample->events));
}

/* The new sample starts as a stale copy: pinning holds without an agent, so the owners stand. */
static void begin_sample(struct cw_top_watch *watch)
{
	cw_free(&watch->frame);
	clear_sample(&watch->before);
	watch->before = watch->after;
	json_incref(watch->after.status);
	json_incref(watch->after.events);
	watch->after.stale = true;
	if (watch->description || cw_load_read(CW_LOAD_PATH, &watch->after.load) < 0)
		memset(&watch->after.load, 0, sizeof(watch->after.load));
}

/* Or top would be among the intruders that it shows. */
static void leave_exclusive_cpus(const struct cw_top_watch *watch)
{
	struct cw_cpuset exclusive = { 0 };
	cpu_set_t allowed = watch->affinity;

	(void)cw_json_to_cpuset(cw_json_at(watch->after.status, "exclusive"), &exclusive);
	cw_cpuset_foreach(cpu, &exclusive)
		CPU_CLR(cpu, &allowed);
	(void)sched_setaffinity(0, sizeof(allowed), &allowed);
}

/* Not while a question is out, since hwloc changes the environment. */
static void follow_hotplug(struct cw_top_watch *watch)
{
	const struct cw_cpuset *online = &watch->after.load.online;
	struct cw_topology *topology;

	if (cw_cpuset_is_empty(online) || cw_cpuset_equal(online, &watch->topology->online) ||
	    cw_hwloc_load(NULL, &topology, &(struct cw_error){ "" }) < 0)
		return;
	free(watch->topology);
	watch->topology = topology;
}

static void take_answer(struct cw_top_watch *watch)
{
	CW_AUTO_FREE struct cw_top_question *question = CW_TAKE_PTR(watch->question);

	(void)pthread_join(question->thread, NULL);
	cw_close(&question->done);
	/* After a slow answer, too short a time would give wild rates. */
	watch->due_ns =
		MAX(question->asked_ns + watch->interval_ns, cw_now() + watch->interval_ns / 2);
	begin_sample(watch);
	follow_hotplug(watch);
	if (!question->status) {
		watch->problem = question->error;
		return;
	}
	clear_sample(&watch->after);
	watch->after.stale = false;
	watch->after.taken_ns = question->answered_ns;
	watch->after.status = question->status;
	watch->after.events = json_incref(cw_json_at(question->events, "events"));
	json_decref(question->events);
	if (!watch->description)
		leave_exclusive_cpus(watch);
}

static void go_without_answer(struct cw_top_watch *watch)
{
	cw_error_format(&watch->problem, "the agent has not answered for %d s; see its log",
			(int)((cw_now() - watch->question->asked_ns) / CW_SECOND));
	watch->due_ns = cw_now() + watch->interval_ns;
	begin_sample(watch);
}

static int make_frame(struct cw_top_watch *watch, struct cw_error *error)
{
	watch->frame = cw_top_measure(watch->topology, &watch->before, &watch->after);
	if (!watch->frame)
		return cw_fail_oom(error);
	watch->frame->time = time(NULL);
	watch->frame->problem = watch->problem.message;
	return 1;
}

int cw_top_watch_wait(struct cw_top_watch *watch, struct pollfd others[CW_TOP_WATCH_OTHERS],
		      struct cw_error *error)
{
	struct pollfd fds[1 + CW_TOP_WATCH_OTHERS] = {
		{ .fd = watch->question ? watch->question->done : -1, .events = POLLIN }
	};
	size_t count = others ? CW_TOP_WATCH_OTHERS : 0;
	uint64_t now = cw_now(), left = watch->due_ns > now ? watch->due_ns - now : 0;

	for (size_t i = 0; i < count; i++)
		fds[1 + i] = others[i];
	if (poll(fds, 1 + count, (int)howmany(left, CW_MILLISECOND)) < 0 && errno != EINTR)
		return cw_fail(error, cw_errno(), "cannot wait: %m");
	for (size_t i = 0; i < count; i++)
		others[i] = fds[1 + i];

	if (!watch->question)
		return cw_now() < watch->due_ns ? 0 : start_question(watch, error);
	if (fds[0].revents) {
		take_answer(watch);
		if (!watch->after.status)
			return cw_fail(error, -ENOTCONN, "%s", watch->problem.message);
	} else if (cw_now() >= watch->due_ns) {
		go_without_answer(watch);
	} else {
		return 0;
	}
	return make_frame(watch, error);
}

int cw_top_watch_start(struct cw_top_watch *watch, struct cw_error *error)
{
	/* If this fails the set stays empty, and the kernel refuses to apply it. */
	(void)sched_getaffinity(0, sizeof(watch->affinity), &watch->affinity);
	return cw_hwloc_load(watch->description, &watch->topology, error);
}

void cw_top_watch_stop(struct cw_top_watch *watch)
{
	/* A question that is still out is left to end with the process. */
	if (watch->question)
		(void)pthread_detach(watch->question->thread);
	cw_free(&watch->frame);
	cw_free(&watch->topology);
	clear_sample(&watch->before);
	clear_sample(&watch->after);
}
