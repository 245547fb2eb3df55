/* Gathers the state of the node, for `status`, the metrics and the CPUNode. */
#pragma once

#include "daemon/state.h"

/* The caller frees it. NULL for want of memory. */
struct cw_snapshot *cw_daemon_snapshot(struct cw_daemon *daemon);

/* What `status -o json` prints, or NULL for want of memory. */
json_t *cw_daemon_status(struct cw_daemon *daemon);
