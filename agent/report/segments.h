/* The history on disk: for each stream, a row of files with a JSON object on each line. */
#pragma once

#include <event2/buffer.h>

#include "base/error.h"

enum cw_stream {
	CW_STREAM_EVENTS,
	CW_STREAM_LOSSES,
	CW_STREAM_COUNT,
};

/* Each stream has its own room, so that a flood of events erases no lost time. */
#define CW_SEGMENT_SIZE (1024 * 1024)
#define CW_SEGMENT_COUNT 16

/* Writes `lines`, which must fit a segment, and leaves in it what could not be written. */
int cw_segments_append(const char *data_dir, enum cw_stream stream, struct evbuffer *lines);

/* A stream as it was at one moment. */
struct cw_segments {
	struct {
		FILE *file;
		off_t size;
	} each[CW_SEGMENT_COUNT]; /* oldest first */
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

/* That of every version. One that is missing is no failure. */
int cw_segments_remove(const char *data_dir, struct cw_error *error);
