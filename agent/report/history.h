/* The latest events, in memory, for `top` and for those who follow them. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Each shelf has its own room, so that neither a flood nor pods that come and go erase the rest. */
enum cw_history_shelf {
	CW_HISTORY_NOTABLE,
	CW_HISTORY_NOISE,
	CW_HISTORY_ROUTINE,
	CW_HISTORY_SHELVES,
};

#define CW_HISTORY_ROOM 512
#define CW_HISTORY_PAGE 64

struct cw_history;

/* Returns NULL for want of memory. */
struct cw_history *cw_history_new(void);
void cw_history_free(struct cw_history **history);

void cw_history_add(struct cw_history *history, const json_t *event, enum cw_history_shelf shelf);

/*
 * A page of the events after the cursor `after`, and among the `last` newest if that is not
 * negative: {"events", "cursor", "more", "missed"}. A later agent's cursors are all greater.
 */
json_t *cw_history_page(const struct cw_history *history, int64_t after, int64_t last);
