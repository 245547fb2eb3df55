/* Posts an Event for a long stall, with its author and its cure. */
#pragma once

#include "daemon/state.h"
#include "kube/api/api.h"
#include "report/stalls.h"

struct cw_stall_events;

/* Returns NULL for want of memory. */
struct cw_stall_events *cw_stall_events_new(struct cw_daemon *daemon, struct cw_api *api);
void cw_stall_events_free(struct cw_stall_events **events);

/* Notes the stall if it is worth an Event. It may be called in the middle of a change. */
void cw_stall_events_add(struct cw_stall_events *events, const struct cw_stall *stall,
			 const struct cw_identity *victim, const struct cw_cpuset *cpus);

/* Has the worker find the cures for the noted stalls. Their Events are posted when it is done. */
void cw_stall_events_flush(struct cw_stall_events *events);
