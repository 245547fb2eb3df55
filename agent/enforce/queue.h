/* Decides when each container is reconciled: now, in its turn, or after a delay. */
#pragma once

#include "enforce/state.h"

int cw_queue_start(struct cw_enforcer *enforcer, struct event_base *base);
void cw_queue_stop(struct cw_enforcer *enforcer);

/* Reconciles it now, and later again if that is needed. Returns as cw_reconcile() does. */
int cw_container_reconcile(struct cw_container *container, struct cw_error *error);
void cw_container_enqueue(struct cw_container *container);
void cw_container_dequeue(struct cw_container *container);

/* Queues every container, and then a scan. */
void cw_enqueue_all(struct cw_enforcer *enforcer);
/* Asks the main thread to scan the tasks. Any thread may call it. */
void cw_request_scan(const struct cw_enforcer *enforcer);
/* Has the tasks scanned once the queue is empty. */
void cw_enqueue_scan(struct cw_enforcer *enforcer);
/* The same, after a delay that grows while scans keep being asked for. */
void cw_scan_later(struct cw_enforcer *enforcer);

/* Charges an event to the rate of a container or an ancestor. Returns false past that. */
bool cw_answer_is_due(struct cw_rate *rate);
void cw_container_count_conflict(struct cw_container *container);

/*
 * Charges an event to the container's rate. Past that it returns false, and the container is left
 * to a timer, with a conflict reported.
 */
bool cw_container_charge(struct cw_container *container);
