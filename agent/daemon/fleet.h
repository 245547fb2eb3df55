/* Tells the cluster how this node is doing: in its CPUNode, and in Events on the pods. */
#pragma once

#include "daemon/state.h"
#include "kube/api/api.h"
#include "report/period.h"

/* Returns NULL for want of memory. */
struct cw_fleet *cw_fleet_new(struct cw_daemon *daemon, struct cw_api *api);
/* Must be called before `api` is freed. */
void cw_fleet_free(struct cw_fleet **fleet);

/* All of these accept NULL for `fleet`. */

/* Brings the next look at the node forward. Otherwise there is one each minute. */
void cw_fleet_note_change(struct cw_fleet *fleet);

/* Takes what an owner has lost in about a second. */
void cw_fleet_take_losses(struct cw_fleet *fleet, const struct cw_identity *owner,
			  const struct cw_cpuset *cpus, const struct cw_period *losses);

/* To be called each second, once the agent is ready. */
void cw_fleet_check(struct cw_fleet *fleet);

/* Marks the CPUNode as Stopped. The event loop runs until that is written, for at most 2 s. */
void cw_fleet_take_leave(struct cw_fleet *fleet);
