/* Decides when each container is reconciled: now, in its turn, or after a delay. */
#pragma once

#include "enforce/pace.h"

int cw_queue_start(struct cw_enforcer *enforcer, struct event_base *base);
void cw_queue_stop(struct cw_enforcer *enforcer);

/* Reconciles the container now, and schedules a retry if needed. Returns as cw_reconcile() does. */
int cw_container_reconcile(struct cw_container *container, struct cw_error *error);
void cw_container_enqueue(struct cw_container *container);
void cw_container_dequeue(struct cw_container *container);

/* Queues every container, and then a scan. */
void cw_enqueue_all(struct cw_enforcer *enforcer);

/*
 * Charges an event to the container's rate limit. Over the limit it returns false, reports a
 * conflict, and leaves the container to the retry timer.
 */
bool cw_container_charge(struct cw_container *container);
