/* The latest events, in memory, for `top` and for those who follow them. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Each class has its own capacity, so that neither a flood nor pod churn pushes out the other
 * events.
 */
enum cw_event_class {
	CW_EVENT_NOTABLE,
	CW_EVENT_NOISE,
	CW_EVENT_ROUTINE,
	CW_EVENT_CLASSES,
};

#define CW_RECENT_ROOM 512
#define CW_RECENT_PAGE 64

struct cw_recent;

/* Returns NULL for want of memory. */
struct cw_recent *cw_recent_new(void);
void cw_recent_free(struct cw_recent **recent);

void cw_recent_add(struct cw_recent *recent, const json_t *event, enum cw_event_class class);

/*
 * A page of the events after the cursor `after`, and among the `last` newest if that is not
 * negative: {"events", "cursor", "more", "missed"}. A later agent's cursors are all greater.
 */
json_t *cw_recent_page(const struct cw_recent *recent, int64_t after, int64_t last);
