/* Writes the history from a thread of its own, so that a slow disk holds nothing else up. */
#pragma once

#include <stdint.h>

#include "report/segments.h"

/* For each stream. What does not fit is dropped and counted. */
#define CW_ARCHIVE_QUEUE_SIZE (256 * 1024)

struct cw_archive;

/* `data_dir` must outlive it. Nothing is made there before the first record. */
int cw_archive_new(const char *data_dir, struct cw_archive **archive, struct cw_error *error);
/* Writes what is queued first. */
void cw_archive_free(struct cw_archive **archive);

void cw_archive_add(struct cw_archive *archive, enum cw_stream stream, const json_t *record);

/* Waits for what is queued. Returns 0, -ETIMEDOUT, or why the last write failed. */
int cw_archive_flush(struct cw_archive *archive, uint64_t timeout_ns);

uint64_t cw_archive_dropped(const struct cw_archive *archive);
