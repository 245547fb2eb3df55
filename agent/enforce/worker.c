#include "enforce/worker.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "base/events.h"
#include "base/index.h"

/* Pipes of pointers, as the loop may share no lock with an ordinary thread. Each holds 8,192. */
struct cw_worker {
	int waiting[2];
	int finished[2];
	struct event *finished_event;
	pthread_t thread;
	bool started;
};

static void put(int fd, struct cw_job *job)
{
	void *pointer = job;

	if (TEMP_FAILURE_RETRY(write(fd, &pointer, sizeof(pointer))) < 0)
		abort();
}

/* Returns NULL once the other end is closed. */
static struct cw_job *take(int fd)
{
	void *pointer;

	return TEMP_FAILURE_RETRY(read(fd, &pointer, sizeof(pointer))) > 0 ? pointer : NULL;
}

static void *work(void *context)
{
	struct cw_worker *worker = context;

	(void)pthread_setname_np(pthread_self(), "cpuwarden-work");
	for (struct cw_job *job; (job = take(worker->waiting[0]));) {
		if (job->run)
			job->run(job);
		put(worker->finished[1], job);
	}
	return NULL;
}

static CW_CALLBACK(on_finished, context)
{
	struct cw_worker *worker = context;
	struct cw_job *job = take(worker->finished[0]);

	if (job)
		job->done(job);
}

int cw_worker_new(struct event_base *base, struct cw_worker **result, struct cw_error *error)
{
	CW_AUTO(cw_worker_free) struct cw_worker *worker = malloc(sizeof(*worker));
	int r;

	if (!worker)
		return cw_fail_oom(error);
	*worker = (struct cw_worker){ .waiting = { -1, -1 }, .finished = { -1, -1 } };
	if (pipe2(worker->waiting, O_CLOEXEC) < 0 || pipe2(worker->finished, O_CLOEXEC) < 0)
		return cw_fail(error, cw_errno(), "cannot make a pipe: %m");
	worker->finished_event =
		cw_event_on_readable(base, worker->finished[0], on_finished, worker);
	if (!worker->finished_event)
		return cw_fail_oom(error);
	r = pthread_create(&worker->thread, NULL, work, worker);
	if (r != 0)
		return cw_fail(error, -r, "cannot start a thread: %s", strerror(r));
	worker->started = true;
	*result = CW_TAKE_PTR(worker);
	return 0;
}

void cw_worker_free(struct cw_worker **pointer)
{
	struct cw_worker *worker = *pointer;

	if (!worker)
		return;
	cw_event_free(&worker->finished_event);
	cw_close(&worker->waiting[1]);
	if (worker->started)
		(void)pthread_join(worker->thread, NULL);
	cw_close(&worker->finished[1]);
	for (struct cw_job *job; worker->started && (job = take(worker->finished[0]));)
		job->discard(job);
	cw_close(&worker->waiting[0]);
	cw_close(&worker->finished[0]);
	cw_free(pointer);
}

void cw_worker_post(struct cw_worker *worker, struct cw_job *job)
{
	put(worker->waiting[1], job);
}

struct marker {
	struct cw_job job;
	sem_t passed;
};

static void wake_waiter(struct cw_job *job)
{
	(void)sem_post(&cw_container_of(job, struct marker, job)->passed);
}

void cw_worker_wait(struct cw_worker *worker)
{
	struct marker marker = { .job.done = wake_waiter };

	(void)sem_init(&marker.passed, 0, 0);
	cw_worker_post(worker, &marker.job);
	(void)TEMP_FAILURE_RETRY(sem_wait(&marker.passed));
	(void)sem_destroy(&marker.passed);
}
