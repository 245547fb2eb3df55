#include "enforce/loop.h"

#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/log.h"

/* Above every ordinary task, and below interrupt threads (50). */
#define REAL_TIME_PRIORITY 40

/* If the loop uses more than half of a window, it runs as SCHED_OTHER for the next window. */
#define BUDGET_WINDOW_NS (100 * CW_MILLISECOND)

struct call {
	void (*function)(void *);
	void *argument;
	sem_t done;
};

struct cw_loop {
	struct event_base *base;
	struct event *call_event;
	struct event *budget_timer;
	int calls[2]; /* a pipe of pointers, since a lock would allow priority inversion */
	int log_fd;
	pthread_t thread;
	bool started;
	bool stopping;
	bool real_time;
	int priority;
	uint64_t window_start;
	uint64_t window_cpu_time;
};

static bool set_real_time(struct cw_loop *loop, bool wanted)
{
	struct sched_param parameters = { .sched_priority = wanted ? loop->priority : 0 };

	if (sched_setscheduler(0, wanted ? SCHED_FIFO : SCHED_OTHER, &parameters) < 0)
		return false;
	loop->real_time = wanted;
	return true;
}

int cw_loop_outrank(struct cw_loop *loop, int priority)
{
	bool is_resting = evtimer_pending(loop->budget_timer, NULL);

	if (priority < loop->priority && (loop->real_time || is_resting))
		return 0;
	loop->priority = MAX(loop->priority, priority + 1);
	return is_resting || set_real_time(loop, true) ? 0 : cw_errno();
}

static CW_CALLBACK(regain_real_time, loop)
{
	(void)set_real_time(loop, true);
}

void cw_loop_keep_to_budget(struct cw_loop *loop)
{
	uint64_t now = cw_now(), cpu_time;

	if (!loop->real_time || now - loop->window_start < BUDGET_WINDOW_NS)
		return;
	cpu_time = cw_clock_read(CLOCK_THREAD_CPUTIME_ID);
	if (cpu_time - loop->window_cpu_time > (now - loop->window_start) / 2 &&
	    set_real_time(loop, false))
		(void)event_add(loop->budget_timer, CW_TIMEVAL(BUDGET_WINDOW_NS));
	loop->window_start = now;
	loop->window_cpu_time = cpu_time;
}

static CW_CALLBACK(take_call, context)
{
	struct cw_loop *loop = context;
	struct call *call;
	void *pointer;

	if (read(loop->calls[0], &pointer, sizeof(pointer)) != sizeof(pointer))
		return;
	call = pointer;
	call->function(call->argument);
	(void)sem_post(&call->done);
}

static void *run(void *context)
{
	struct cw_loop *loop = context;

	cw_log_divert(loop->log_fd);
	(void)pthread_setname_np(pthread_self(), "cpuwarden-loop");
	if (!set_real_time(loop, true))
		cw_log_warning(
			"cannot get real-time priority (%s); repairs will queue behind other "
			"work on the reserved CPUs",
			strerror(errno));
	loop->window_start = cw_now();
	while (!loop->stopping) {
		/* With the loop dead and the process alive, the node would still look healthy. */
		if (event_base_loop(loop->base, EVLOOP_ONCE) < 0)
			abort();
		cw_loop_keep_to_budget(loop);
	}
	return NULL;
}

int cw_loop_new(struct cw_loop **result, struct cw_error *error)
{
	CW_AUTO(cw_loop_free) struct cw_loop *loop = calloc(1, sizeof(*loop));

	if (!loop)
		return cw_fail_oom(error);
	loop->calls[0] = loop->calls[1] = -1;
	loop->priority = REAL_TIME_PRIORITY;
	/* With no priorities each ready event gets a turn, so a flood starves none. */
	loop->base = event_base_new();
	if (!loop->base || pipe2(loop->calls, O_CLOEXEC) < 0)
		return cw_fail(error, cw_errno(), "cannot make an event loop: %m");
	loop->call_event = cw_event_on_readable(loop->base, loop->calls[0], take_call, loop);
	loop->budget_timer = evtimer_new(loop->base, regain_real_time, loop);
	if (!loop->call_event || !loop->budget_timer)
		return cw_fail_oom(error);
	*result = CW_TAKE_PTR(loop);
	return 0;
}

struct event_base *cw_loop_base(struct cw_loop *loop)
{
	return loop->base;
}

int cw_loop_start(struct cw_loop *loop, int log_fd, struct cw_error *error)
{
	int r;

	loop->log_fd = log_fd;
	r = pthread_create(&loop->thread, NULL, run, loop);
	if (r != 0)
		return cw_fail(error, -r, "cannot start a thread: %s", strerror(r));
	loop->started = true;
	return 0;
}

bool cw_loop_is_current(const struct cw_loop *loop)
{
	return pthread_equal(pthread_self(), loop->thread);
}

void cw_loop_call(struct cw_loop *loop, void (*function)(void *), void *argument)
{
	struct call call = { .function = function, .argument = argument };
	void *pointer = &call;

	assert(!cw_loop_is_current(loop));
	(void)sem_init(&call.done, 0, 0);
	if (TEMP_FAILURE_RETRY(write(loop->calls[1], &pointer, sizeof(pointer))) < 0)
		abort();
	(void)TEMP_FAILURE_RETRY(sem_wait(&call.done));
	(void)sem_destroy(&call.done);
}

static void leave(void *context)
{
	struct cw_loop *loop = context;

	loop->stopping = true;
}

void cw_loop_stop(struct cw_loop *loop)
{
	if (!loop || !loop->started)
		return;
	cw_loop_call(loop, leave, loop);
	(void)pthread_join(loop->thread, NULL);
	loop->started = false;
}

void cw_loop_free(struct cw_loop **pointer)
{
	struct cw_loop *loop = *pointer;

	if (!loop)
		return;
	cw_loop_stop(loop);
	cw_event_free(&loop->call_event);
	cw_event_free(&loop->budget_timer);
	if (loop->base)
		event_base_free(loop->base);
	cw_close(&loop->calls[0]);
	cw_close(&loop->calls[1]);
	cw_free(pointer);
}
