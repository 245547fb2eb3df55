/* Rate-limits the handling of events, and the scans of all tasks. */
#pragma once

#include "enforce/state.h"

/* Asks the main thread to scan the tasks. Any thread may call it. */
void cw_request_scan(const struct cw_enforcer *enforcer);
/* Has the tasks scanned once the queue is empty. */
void cw_enqueue_scan(struct cw_enforcer *enforcer);
/* The same, after a delay that grows while scans keep being asked for. */
void cw_scan_later(struct cw_enforcer *enforcer);

/* Charges an event to a container's or an ancestor's rate limit. Returns false if it is over. */
bool cw_answer_is_due(struct cw_rate *rate);
void cw_container_count_conflict(struct cw_container *container);
