#include "report/history.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"

struct cw_history {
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

static bool has_queued(const struct cw_history *history)
{
	for (enum cw_stream stream = 0; stream < CW_STREAM_COUNT; stream++)
		if (evbuffer_get_length(history->queues[stream]))
			return true;
	return false;
}

static int last_failure(const struct cw_history *history)
{
	for (enum cw_stream stream = 0; stream < CW_STREAM_COUNT; stream++)
		if (history->failures[stream])
			return history->failures[stream];
	return 0;
}

static void drop_batch(struct cw_history *history)
{
	struct evbuffer_ptr end;

	while ((end = evbuffer_search(history->batch, "\n", 1, NULL)).pos >= 0) {
		(void)evbuffer_drain(history->batch, (size_t)end.pos + 1);
		history->dropped++;
	}
}

static void write_queue(struct cw_history *history, enum cw_stream stream)
{
	bool was_failing = last_failure(history);
	int r;

	if (!evbuffer_get_length(history->queues[stream]))
		return;
	(void)evbuffer_add_buffer(history->batch, history->queues[stream]);
	history->is_writing = true;
	(void)pthread_mutex_unlock(&history->lock);

	r = cw_segments_append(history->data_dir, stream, history->batch);
	drop_batch(history);
	if (r < 0 && !was_failing)
		cw_log_warning("cannot write the history in %s: %s; it will have a gap",
			       history->data_dir, strerror(-r));

	(void)pthread_mutex_lock(&history->lock);
	history->failures[stream] = r;
	history->is_writing = false;
	(void)pthread_cond_broadcast(&history->changed);
}

static void *run(void *context)
{
	struct cw_history *history = context;

	cw_log_limit_waiting();
	(void)pthread_setname_np(pthread_self(), "cpuwarden-disk");
	(void)pthread_mutex_lock(&history->lock);
	while (has_queued(history) || !history->stopping) {
		if (!has_queued(history))
			(void)pthread_cond_wait(&history->changed, &history->lock);
		for (enum cw_stream stream = 0; stream < CW_STREAM_COUNT; stream++)
			write_queue(history, stream);
	}
	(void)pthread_mutex_unlock(&history->lock);
	return NULL;
}

int cw_history_new(const char *data_dir, struct cw_history **result, struct cw_error *error)
{
	CW_AUTO(cw_history_free) struct cw_history *history = malloc(sizeof(*history));
	int r;

	if (!history)
		return cw_fail_oom(error);
	*history = (struct cw_history){
		.data_dir = data_dir,
		.batch = evbuffer_new(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.queues = { evbuffer_new(), evbuffer_new(), evbuffer_new() },
	};
	if (!history->batch || !history->queues[0] || !history->queues[1] || !history->queues[2])
		return cw_fail_oom(error);
	r = pthread_create(&history->thread, NULL, run, history);
	if (r != 0)
		return cw_fail(error, -r, "cannot start a thread: %s", strerror(r));
	history->started = true;
	*result = CW_TAKE_PTR(history);
	return 0;
}

void cw_history_free(struct cw_history **pointer)
{
	struct cw_history *history = *pointer;

	if (!history)
		return;
	if (history->started) {
		(void)pthread_mutex_lock(&history->lock);
		history->stopping = true;
		(void)pthread_cond_broadcast(&history->changed);
		(void)pthread_mutex_unlock(&history->lock);
		(void)pthread_join(history->thread, NULL);
	}
	for (enum cw_stream stream = 0; stream < CW_STREAM_COUNT; stream++)
		if (history->queues[stream])
			evbuffer_free(history->queues[stream]);
	if (history->batch)
		evbuffer_free(history->batch);
	cw_free(pointer);
}

void cw_history_add(struct cw_history *history, enum cw_stream stream, const json_t *record)
{
	CW_AUTO_FREE char *line = json_dumps(record, CW_JSON_LINE);
	struct evbuffer *queue = history->queues[stream];

	(void)pthread_mutex_lock(&history->lock);
	if (!line || evbuffer_get_length(queue) + strlen(line) >= CW_HISTORY_QUEUE_SIZE ||
	    evbuffer_add_printf(queue, "%s\n", line) < 0)
		history->dropped++;
	(void)pthread_mutex_unlock(&history->lock);
	(void)pthread_cond_broadcast(&history->changed);
}

void cw_history_wait_for_room(struct cw_history *history, enum cw_stream stream)
{
	(void)pthread_mutex_lock(&history->lock);
	while (evbuffer_get_length(history->queues[stream]) > CW_HISTORY_QUEUE_SIZE / 2)
		(void)pthread_cond_wait(&history->changed, &history->lock);
	(void)pthread_mutex_unlock(&history->lock);
}

int cw_history_result(struct cw_history *history)
{
	int r;

	(void)pthread_mutex_lock(&history->lock);
	r = history->is_writing || has_queued(history) ? -EINPROGRESS : last_failure(history);
	(void)pthread_mutex_unlock(&history->lock);
	return r;
}

uint64_t cw_history_dropped(const struct cw_history *history)
{
	return history->dropped;
}
