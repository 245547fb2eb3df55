/* The history on disk: for each stream, a series of files with one JSON object per line. */
#pragma once

#include <event2/buffer.h>

#include "base/error.h"

enum cw_stream {
	CW_STREAM_EVENTS,
	CW_STREAM_LOSSES,
	CW_STREAM_WAITS, /* the losses of containers that share, and the changes of their pool */
	CW_STREAM_COUNT,
};

/*
 * Each stream has its own quota of files, so that events and sharers cannot push out owners'
 * records.
 */
#define CW_SEGMENT_SIZE (1024 * 1024)
#define CW_MAX_SEGMENTS 64

static inline long cw_segment_count(enum cw_stream stream)
{
	return stream == CW_STREAM_LOSSES ? CW_MAX_SEGMENTS : stream == CW_STREAM_WAITS ? 32 : 16;
}

/* Writes `lines`, which must fit a segment, and leaves in it what could not be written. */
int cw_segments_append(const char *data_dir, enum cw_stream stream, struct evbuffer *lines);

/* A stream as it was at one moment. */
struct cw_segments {
	struct {
		FILE *file;
		off_t size;
	} each[CW_MAX_SEGMENTS]; /* oldest first */
	size_t count;
};

/* With no history there it finds none, and succeeds. */
int cw_segments_open(struct cw_segments *segments, const char *data_dir, enum cw_stream stream,
		     struct cw_error *error);
void cw_segments_close(struct cw_segments *segments);

/*
 * Passes on each line, oldest first, and the same ones each time. Stops if `take` returns -errno.
 */
int cw_segments_read(struct cw_segments *segments,
		     int (*take)(void *context, const char *line, size_t length), void *context);

/* Removes the history of every format version. A missing history is not a failure. */
int cw_segments_remove(const char *data_dir, struct cw_error *error);
