#include "report/archive.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"

struct cw_archive {
	const char *data_dir;
	pthread_t thread;
	bool started;
	struct evbuffer *batch; /* the thread's own */
	_Atomic uint64_t dropped;

	/* The lock is never held across I/O. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct evbuffer *queues[CW_STREAM_COUNT];
	int failures[CW_STREAM_COUNT];
	bool is_writing;
	bool stopping;
};

static bool has_queued(const struct cw_archive *archive)
{
	return evbuffer_get_length(archive->queues[CW_STREAM_EVENTS]) ||
	       evbuffer_get_length(archive->queues[CW_STREAM_LOSSES]);
}

static int last_failure(const struct cw_archive *archive)
{
	return archive->failures[CW_STREAM_LOSSES] ?: archive->failures[CW_STREAM_EVENTS];
}

static void drop_batch(struct cw_archive *archive)
{
	struct evbuffer_ptr end;

	while ((end = evbuffer_search(archive->batch, "\n", 1, NULL)).pos >= 0) {
		(void)evbuffer_drain(archive->batch, (size_t)end.pos + 1);
		archive->dropped++;
	}
}

static void write_queue(struct cw_archive *archive, enum cw_stream stream)
{
	bool was_failing = last_failure(archive);
	int r;

	if (!evbuffer_get_length(archive->queues[stream]))
		return;
	(void)evbuffer_add_buffer(archive->batch, archive->queues[stream]);
	archive->is_writing = true;
	(void)pthread_mutex_unlock(&archive->lock);

	r = cw_segments_append(archive->data_dir, stream, archive->batch);
	drop_batch(archive);
	if (r < 0 && !was_failing)
		cw_log_warning("cannot write the history in %s: %s; it will have a gap",
			       archive->data_dir, strerror(-r));

	(void)pthread_mutex_lock(&archive->lock);
	archive->failures[stream] = r;
	archive->is_writing = false;
}

static void *run(void *context)
{
	struct cw_archive *archive = context;

	cw_log_limit_waiting();
	(void)pthread_setname_np(pthread_self(), "cpuwarden-disk");
	(void)pthread_mutex_lock(&archive->lock);
	while (has_queued(archive) || !archive->stopping) {
		if (!has_queued(archive))
			(void)pthread_cond_wait(&archive->changed, &archive->lock);
		for (enum cw_stream stream = 0; stream < CW_STREAM_COUNT; stream++)
			write_queue(archive, stream);
		(void)pthread_cond_broadcast(&archive->changed);
	}
	(void)pthread_mutex_unlock(&archive->lock);
	return NULL;
}

int cw_archive_new(const char *data_dir, struct cw_archive **result, struct cw_error *error)
{
	CW_AUTO(cw_archive_free) struct cw_archive *archive = malloc(sizeof(*archive));
	int r;

	if (!archive)
		return cw_fail_oom(error);
	*archive = (struct cw_archive){
		.data_dir = data_dir,
		.batch = evbuffer_new(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.queues = { evbuffer_new(), evbuffer_new() },
	};
	if (!archive->batch || !archive->queues[0] || !archive->queues[1])
		return cw_fail_oom(error);
	r = pthread_create(&archive->thread, NULL, run, archive);
	if (r != 0)
		return cw_fail(error, -r, "cannot start a thread: %s", strerror(r));
	archive->started = true;
	*result = CW_TAKE_PTR(archive);
	return 0;
}

void cw_archive_free(struct cw_archive **pointer)
{
	struct cw_archive *archive = *pointer;

	if (!archive)
		return;
	if (archive->started) {
		(void)pthread_mutex_lock(&archive->lock);
		archive->stopping = true;
		(void)pthread_cond_broadcast(&archive->changed);
		(void)pthread_mutex_unlock(&archive->lock);
		(void)pthread_join(archive->thread, NULL);
	}
	for (enum cw_stream stream = 0; stream < CW_STREAM_COUNT; stream++)
		if (archive->queues[stream])
			evbuffer_free(archive->queues[stream]);
	if (archive->batch)
		evbuffer_free(archive->batch);
	cw_free(pointer);
}

void cw_archive_add(struct cw_archive *archive, enum cw_stream stream, const json_t *record)
{
	CW_AUTO_FREE char *line = json_dumps(record, CW_JSON_LINE);
	struct evbuffer *queue = archive->queues[stream];

	(void)pthread_mutex_lock(&archive->lock);
	if (!line || evbuffer_get_length(queue) + strlen(line) >= CW_ARCHIVE_QUEUE_SIZE ||
	    evbuffer_add_printf(queue, "%s\n", line) < 0)
		archive->dropped++;
	(void)pthread_mutex_unlock(&archive->lock);
	(void)pthread_cond_broadcast(&archive->changed);
}

int cw_archive_flush(struct cw_archive *archive, uint64_t timeout_ns)
{
	uint64_t until = cw_now() + timeout_ns;
	const struct timespec deadline = { (time_t)(until / CW_SECOND), (long)(until % CW_SECOND) };
	int r = 0;

	(void)pthread_mutex_lock(&archive->lock);
	while (r == 0 && (archive->is_writing || has_queued(archive)))
		r = -pthread_cond_clockwait(&archive->changed, &archive->lock, CLOCK_MONOTONIC,
					    &deadline);
	r = r ?: last_failure(archive);
	(void)pthread_mutex_unlock(&archive->lock);
	return r;
}

uint64_t cw_archive_dropped(const struct cw_archive *archive)
{
	return archive->dropped;
}
