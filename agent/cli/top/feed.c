#include "cli/top/feed.h"

#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "cli/control_client.h"
#include "kernel/hwloc.h"

/* An agent that takes longer is shown as away. */
#define PATIENCE_NS (2 * CW_SECOND)

/* Only the asking thread may touch this, until `done` is readable. */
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
		/* An older agent refuses this request. */
		(void)cw_control_ask(question->socket, events, &question->events, &question->error);
	}
	(void)eventfd_write(question->done, 1);
	return NULL;
}

static int start_question(struct cw_top_feed *feed, struct cw_error *error)
{
	CW_AUTO_FREE struct cw_top_question *question = calloc(1, sizeof(*question));
	CW_AUTO_CLOSE int done = eventfd(0, EFD_CLOEXEC);
	int r;

	if (!question)
		return cw_fail_oom(error);
	if (done < 0)
		return cw_fail(error, cw_errno(), "cannot make an eventfd: %m");
	question->socket = feed->socket;
	question->done = done;
	question->asked_ns = cw_now();
	r = pthread_create(&question->thread, NULL, ask, question);
	if (r)
		return cw_fail(error, -r, "cannot start a thread: %s", strerror(r));
	(void)CW_TAKE_FD(done);
	feed->question = CW_TAKE_PTR(question);
	feed->due_ns = feed->question->asked_ns + MAX(feed->interval_ns, PATIENCE_NS);
	return 0;
}

static void clear_sample(struct cw_top_sample *sample)
{
	json_decref(CW_TAKE_PTR(sample->status));
	json_decref(CW_TAKE_PTR(sample->events));
}

/* The new sample starts as a stale copy of the last: owners keep their CPUs without an agent. */
static void begin_sample(struct cw_top_feed *feed)
{
	cw_free(&feed->frame);
	clear_sample(&feed->before);
	feed->before = feed->after;
	json_incref(feed->after.status);
	json_incref(feed->after.events);
	feed->after.stale = true;
	if (feed->description || cw_load_read(CW_LOAD_PATH, &feed->after.load) < 0)
		memset(&feed->after.load, 0, sizeof(feed->after.load));
}

/* Otherwise top would be among the intruders that it shows. */
static void leave_exclusive_cpus(const struct cw_top_feed *feed)
{
	struct cw_cpuset exclusive = { 0 };
	cpu_set_t allowed = feed->affinity;

	(void)cw_json_to_cpuset(cw_json_at(feed->after.status, "exclusive"), &exclusive);
	cw_cpuset_foreach(cpu, &exclusive)
		CPU_CLR(cpu, &allowed);
	(void)sched_setaffinity(0, sizeof(allowed), &allowed);
}

/* Must not run while the asking thread does, since hwloc changes the environment. */
static void follow_hotplug(struct cw_top_feed *feed)
{
	const struct cw_cpuset *online = &feed->after.load.online;
	struct cw_topology *topology;

	if (cw_cpuset_is_empty(online) || cw_cpuset_equal(online, &feed->topology->online) ||
	    cw_hwloc_load(NULL, &topology, &(struct cw_error){ "" }) < 0)
		return;
	free(feed->topology);
	feed->topology = topology;
}

static void take_answer(struct cw_top_feed *feed)
{
	CW_AUTO_FREE struct cw_top_question *question = CW_TAKE_PTR(feed->question);

	(void)pthread_join(question->thread, NULL);
	cw_close(&question->done);
	/* After a slow answer, too short an interval would give wild rates. */
	feed->due_ns =
		MAX(question->asked_ns + feed->interval_ns, cw_now() + feed->interval_ns / 2);
	begin_sample(feed);
	follow_hotplug(feed);
	if (!question->status) {
		feed->problem = question->error;
		return;
	}
	clear_sample(&feed->after);
	feed->after.stale = false;
	feed->after.taken_ns = question->answered_ns;
	feed->after.status = question->status;
	feed->after.events = json_incref(cw_json_at(question->events, "events"));
	json_decref(question->events);
	if (!feed->description)
		leave_exclusive_cpus(feed);
}

static void go_without_answer(struct cw_top_feed *feed)
{
	cw_error_format(&feed->problem, "the agent has not answered for %d s; see its log",
			(int)((cw_now() - feed->question->asked_ns) / CW_SECOND));
	feed->due_ns = cw_now() + feed->interval_ns;
	begin_sample(feed);
}

static int make_frame(struct cw_top_feed *feed, struct cw_error *error)
{
	feed->frame = cw_top_measure(feed->topology, &feed->before, &feed->after);
	if (!feed->frame)
		return cw_fail_oom(error);
	feed->frame->time = time(NULL);
	feed->frame->problem = feed->problem.message;
	return 1;
}

int cw_top_feed_wait(struct cw_top_feed *feed, struct pollfd others[CW_TOP_FEED_OTHERS],
		     struct cw_error *error)
{
	struct pollfd fds[1 + CW_TOP_FEED_OTHERS] = {
		{ .fd = feed->question ? feed->question->done : -1, .events = POLLIN }
	};
	size_t count = others ? CW_TOP_FEED_OTHERS : 0;
	uint64_t now = cw_now(), left = feed->due_ns > now ? feed->due_ns - now : 0;

	for (size_t i = 0; i < count; i++)
		fds[1 + i] = others[i];
	if (poll(fds, 1 + count, (int)howmany(left, CW_MILLISECOND)) < 0 && errno != EINTR)
		return cw_fail(error, cw_errno(), "cannot wait: %m");
	for (size_t i = 0; i < count; i++)
		others[i] = fds[1 + i];

	if (!feed->question)
		return cw_now() < feed->due_ns ? 0 : start_question(feed, error);
	if (fds[0].revents) {
		take_answer(feed);
		if (!feed->after.status)
			return cw_fail(error, -ENOTCONN, "%s", feed->problem.message);
	} else if (cw_now() >= feed->due_ns) {
		go_without_answer(feed);
	} else {
		return 0;
	}
	return make_frame(feed, error);
}

int cw_top_feed_start(struct cw_top_feed *feed, struct cw_error *error)
{
	/* If this fails the set stays empty, and the kernel refuses to apply it. */
	(void)sched_getaffinity(0, sizeof(feed->affinity), &feed->affinity);
	return cw_hwloc_load(feed->description, &feed->topology, error);
}

void cw_top_feed_stop(struct cw_top_feed *feed)
{
	/* A request that is still in flight is left to end with the process. */
	if (feed->question)
		(void)pthread_detach(feed->question->thread);
	cw_free(&feed->frame);
	cw_free(&feed->topology);
	clear_sample(&feed->before);
	clear_sample(&feed->after);
}
