/* Writes the history from a thread of its own, so that a slow disk holds nothing else up. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "report/segments.h"

/* For each stream. What does not fit is dropped and counted. */
#define CW_HISTORY_QUEUE_SIZE (256 * 1024)

struct cw_history;

/* `data_dir` must outlive the history. Nothing is created there before the first record. */
int cw_history_new(const char *data_dir, struct cw_history **history, struct cw_error *error);
/* Writes what is queued first. */
void cw_history_free(struct cw_history **history);

void cw_history_add(struct cw_history *history, enum cw_stream stream, const json_t *record);

/* Blocks on the disk, so it is only for an agent that is about to exit. */
void cw_history_wait_for_room(struct cw_history *history, enum cw_stream stream);

/*
 * Returns -EINPROGRESS until all that was added is written; then 0, or why the last write failed.
 */
int cw_history_result(struct cw_history *history);

uint64_t cw_history_dropped(const struct cw_history *history);
